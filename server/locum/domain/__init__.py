"""Plain structs, ids and errors. No I/O."""
