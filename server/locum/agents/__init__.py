"""The LangGraph graphs that runs execute."""
