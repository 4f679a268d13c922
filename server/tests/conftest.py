import asyncio
from contextlib import ExitStack

import pytest
from hypothesis import settings

from locum.domain.errors import SetupError
from locum.sandbox.bubblewrap import find_bubblewrap
from locum.sandbox.environment import prepare
from locum.store.database import Database
from tests.support.model import scripted_model
from tests.support.postgres import running_cluster
from tests.support.server import running_server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("postgres")) as cluster:
        yield cluster


@pytest.fixture
def database_url(cluster):
    return cluster.migrated_database()


@pytest.fixture
async def db(database_url):
    async with Database.open(database_url) as database:
        yield database


@pytest.fixture(scope="session")
def environment():
    """The sandbox's, for tests that run code."""
    try:
        asyncio.run(find_bubblewrap())
    except SetupError as error:
        pytest.skip(str(error))
    return asyncio.run(prepare())


@pytest.fixture(scope="session")
def shared_model():
    with scripted_model() as model:
        yield model


@pytest.fixture
def model(shared_model):
    shared_model.reset()
    return shared_model


@pytest.fixture(scope="session")
def shared_server(cluster, shared_model):
    with running_server(database_url=cluster.migrated_database(), model_url=shared_model.url) as server:
        yield server


@pytest.fixture
def server(shared_server, model):
    """One server on default settings for most tests, which tell their objects apart by id."""
    return shared_server


@pytest.fixture
def client(server):
    return server.client


@pytest.fixture
def start_server(database_url, model):
    """Starts further servers, on one database of the test's own, with the settings given."""
    with ExitStack() as stack:

        def start(*arguments, **settings):
            settings = {"database_url": database_url, "model_url": model.url, **settings}
            return stack.enter_context(running_server(*arguments, **settings))

        yield start
