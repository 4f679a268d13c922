"""The flow architecture: a graph that a user wrote. See docs/flows.md."""
