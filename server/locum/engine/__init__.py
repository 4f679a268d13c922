"""Drives runs to their end, whatever dies on the way."""
