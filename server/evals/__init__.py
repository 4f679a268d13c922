"""Measures tool use on small open models, through the HTTP API. docs/models.md has the method."""
