"""Each measure is an async generator that takes a `Bench` and yields rows of the table."""
