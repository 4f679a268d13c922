"""Makes a model keep the promises of a `ChatRequest`, whatever its back end leaves undone."""
