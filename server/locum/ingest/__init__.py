"""`locum ingest`: loads a folder into a vector store, as any client of the API could."""
