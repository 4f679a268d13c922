"""The tools of MCP servers. Imported on first use."""
