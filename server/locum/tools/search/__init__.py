"""Thin adapters for search services."""
