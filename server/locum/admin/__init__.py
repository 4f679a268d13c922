"""`locum projects` and `locum keys`."""
