"""Confines itself, says so, then answers each line of JSON on its socket with another."""

import json
import os
import socket
import sys

from .cells import Notebook
from .confinement import confine


def main(channel: int, user: int, memory: int, disk: int, processes: int) -> None:
    os.closerange(3, channel)
    os.closerange(channel + 1, 2**20)
    os.set_inheritable(channel, False)
    confine(user, memory, disk, processes)
    with socket.socket(fileno=channel) as server, server.makefile("rb") as requests:
        notebook, kernel = Notebook(), os.getpid()
        server.sendall(b'{"failed": false}\n')
        for request in requests:
            reply = notebook.run(**json.loads(request))
            if os.getpid() != kernel:
                # The cell forked, and this is the child.
                break
            server.sendall(reply.encode(errors="replace") + b"\n")
    os._exit(0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
