"""SQL, grouped by table."""
