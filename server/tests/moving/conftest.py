import itertools

import pytest

from tests.files.scenes import embeddings_server
from tests.moving.scenes import Project
from tests.support.server import running_server


@pytest.fixture(scope="session")
def embeddings():
    with embeddings_server() as embeddings:
        yield embeddings


@pytest.fixture(scope="session")
def moving_server(cluster, shared_model, embeddings):
    settings = {"database_url": cluster.migrated_database(), "model_url": shared_model.url}
    with running_server(**settings, **embeddings.settings()) as server:
        yield server


@pytest.fixture(scope="session")
def new_project(moving_server, cluster):
    numbers = itertools.count()
    return lambda: Project(moving_server, cluster, f"team-{next(numbers)}")


@pytest.fixture
def project(new_project, model):
    return new_project()
