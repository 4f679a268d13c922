"""Measures Locum beside its peers. `make bench ARGS=--help` lists the measures and their sizes."""
