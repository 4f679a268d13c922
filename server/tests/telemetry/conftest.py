import itertools

import pytest

from tests.files.scenes import embeddings_server
from tests.support.server import running_server
from tests.telemetry.scenes import Collector, Team

_numbers = itertools.count()


@pytest.fixture(scope="session")
def collector():
    with Collector.serving() as collector:
        yield collector


@pytest.fixture(scope="session")
def embeddings():
    with embeddings_server() as embeddings:
        yield embeddings


@pytest.fixture(scope="session")
def watched_server(cluster, shared_model, collector, embeddings):
    """Traces, logs every request as JSON, and asks its model one thing at a time."""
    with pytest.MonkeyPatch.context() as variables:
        variables.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        variables.setenv("OTEL_BSP_SCHEDULE_DELAY", "50")
        settings = {"database_url": cluster.migrated_database(), "model_url": shared_model.url}
        logging = {"log_format": None, "log_details": None, "log_requests": True}
        with running_server(model_concurrency=1, **settings, **logging, **embeddings.settings()) as server:
            variables.undo()
            yield server


@pytest.fixture
def server(watched_server, model):
    return watched_server


@pytest.fixture
def team(server):
    """A project of the test's own."""
    return Team(server, f"team{next(_numbers)}")
