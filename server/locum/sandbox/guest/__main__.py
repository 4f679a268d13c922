"""Confines itself, says so, then answers each line of JSON on its socket with another."""

import json
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

from .cells import Notebook
from .confinement import confine


def main(channel: int, user: int, memory: int, disk: int, processes: int) -> None:
    for descriptor in {int(path.name) for path in Path("/proc/self/fd").iterdir()} - {0, 1, 2, channel}:
        with suppress(OSError):
            os.close(descriptor)
    os.set_inheritable(channel, False)
    if child := os.fork():
        # The first process adopts orphans, and its end is the end of all the others.
        os.close(channel)
        while os.wait()[0] != child:
            pass
        os._exit(0)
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
