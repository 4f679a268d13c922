"""Metrics, traces and the context of log lines. Nothing here sees a prompt, an answer or a key."""
