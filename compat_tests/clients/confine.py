"""Runs a Python program, and ends it if it turns to any address but that of OPENAI_BASE_URL.

Some clients fall back on OpenAI's own host, key in hand, when one of their parts is left unconfigured.
"""

import os
import runpy
import socket
import sys
from urllib.parse import urlsplit

server = urlsplit(os.environ["OPENAI_BASE_URL"])
PORT = server.port or {"http": 80, "https": 443}[server.scheme]
HOSTS = {server.hostname, *(found[4][0] for found in socket.getaddrinfo(server.hostname, PORT))}


def watch(event, arguments):
    if event == "socket.getaddrinfo":
        host, port = arguments[:2]
    elif event in ("socket.connect", "socket.sendto"):
        host, port = arguments[1][:2]
    else:
        return
    host = host.decode() if isinstance(host, bytes) else host
    if host not in HOSTS or port not in (PORT, None):
        # An exception could be swallowed by the client's retries.
        print(f"Refused a connection to {host}:{port}", file=sys.stderr, flush=True)
        os._exit(1)


sys.addaudithook(watch)
runpy.run_path(sys.argv[1], run_name="__main__")
