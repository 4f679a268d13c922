"""Lets the workers of one server answer a scrape for each other, through memory-mapped files."""

import fcntl
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"


@contextmanager
def shared_metrics(workers: int) -> Iterator[None]:
    if workers == 1:
        yield
        return
    assert "prometheus_client" not in sys.modules, "it reads the variable when it is imported"
    with tempfile.TemporaryDirectory(prefix="locum-metrics-") as folder:
        os.environ[FOLDER_VARIABLE] = folder
        held = os.open(folder, os.O_RDONLY)
        try:
            # systemd-tmpfiles clears old files out of /tmp, unless their folder is locked.
            fcntl.flock(held, fcntl.LOCK_SH)
            yield
        finally:
            os.close(held)
