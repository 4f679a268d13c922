"""What runs inside the sandbox, on the sandbox's own Python. It can import nothing else of Locum."""
