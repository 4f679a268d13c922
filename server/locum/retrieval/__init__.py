"""From files to search results: extract, chunk, embed, search."""
