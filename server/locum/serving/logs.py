import logging
import sys

from locum.store.database import is_outage


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up at each write, since a progress bar replaces it to keep lines above itself.
        sys.stderr.write(self.format(record) + "\n")


def configure() -> None:
    handler = _Handler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("locum").setLevel(logging.INFO)
    # An outage is reported once, by the database's watch, not by every statement of PgQueuer's that meets it.
    queue = logging.getLogger("pgqueuer")
    queue.setLevel(logging.ERROR)
    queue.addFilter(lambda record: not (record.exc_info and is_outage(record.exc_info[1])))
