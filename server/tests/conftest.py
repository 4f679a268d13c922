import pytest
from hypothesis import settings

from locum.store.database import Database
from tests.support.postgres import running_cluster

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
