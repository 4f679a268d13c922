"""`locum backup`, `locum restore` and `locum setup`."""
