from functools import partial

import pytest

from tests.files.scenes import embeddings_server
from tests.support.server import running_server


@pytest.fixture(scope="session")
def shared_embeddings():
    with embeddings_server() as embeddings:
        yield embeddings


@pytest.fixture
def embeddings(shared_embeddings):
    yield shared_embeddings
    shared_embeddings.reset()


@pytest.fixture(scope="session")
def files_server(cluster, shared_model, shared_embeddings):
    settings = {"database_url": cluster.migrated_database(), "model_url": shared_model.url}
    with running_server(**settings, **shared_embeddings.settings()) as server:
        yield server


@pytest.fixture
def server(files_server, model, embeddings):
    return files_server


@pytest.fixture
def sql(cluster, server):
    return partial(cluster.fetch, server.settings["database_url"])


@pytest.fixture
def lenient(server):
    """For batches, whose recorded `object` is not the one in the SDK's types."""
    client = server.sdk()
    client._strict_response_validation = False
    return client
