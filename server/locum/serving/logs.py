import logging
import sys


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up at each write, since a progress bar replaces it to keep lines above itself.
        sys.stderr.write(self.format(record) + "\n")


def configure() -> None:
    handler = _Handler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("locum").setLevel(logging.INFO)
