"""Locum: a self-hosted server for the Assistants API."""
