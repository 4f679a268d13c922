"""Tools that run on the server."""
