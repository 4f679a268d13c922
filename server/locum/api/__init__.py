"""The Assistants protocol over HTTP: routes, request parsing, errors and event streams."""
