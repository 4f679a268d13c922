"""LiteLLM's proxy, as its `litellm` command starts it."""

import os

from litellm import run_server
from litellm.proxy.proxy_cli import ProxyInitializationHelpers

# uvloop connects without raising the audit events that confine.py watches.
ProxyInitializationHelpers.get_loop_type = lambda: "asyncio"
run_server(["--config", "litellm.yaml", "--host", "127.0.0.1", "--port", os.environ["PROXY_PORT"]])
