"""The life of a server process: its socket, its signals, its fellow workers and its banner."""
