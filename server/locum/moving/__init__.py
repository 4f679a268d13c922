"""`locum import` and `locum export`: objects with their ids, order and times."""
