"""Requests to URLs that a client or a model chose."""
