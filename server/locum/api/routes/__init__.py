"""One module for each resource. Handlers parse, call one thing, and return a struct."""
