"""Fetches and supervises the programs that Locum brings along."""
