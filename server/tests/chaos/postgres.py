"""Reaching the processes of an embedded Postgres that a test started."""

from contextlib import contextmanager, suppress

import psutil


def postmaster(data_dir):
    return psutil.Process(int((data_dir / "postgres/data/postmaster.pid").read_text().split()[0]))


@contextmanager
def paused(data_dir):
    """Connections stay open, new ones are queued by the kernel, and nothing is answered."""
    parent = postmaster(data_dir)
    parent.suspend()
    children = parent.children()
    try:
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.suspend()
        yield
    finally:
        for process in [*children, parent]:
            with suppress(psutil.NoSuchProcess):
                process.resume()
