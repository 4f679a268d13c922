"""The servers under test, each behind the interface in `base`."""
