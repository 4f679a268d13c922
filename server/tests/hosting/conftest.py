from contextlib import closing
from functools import partial

import pytest

from tests.files.scenes import embeddings_server
from tests.hosting.scenes import AUDIENCE, ORIGIN, PREFIX, Team, running_issuer
from tests.support.server import Server


@pytest.fixture(scope="session")
def issuer():
    with running_issuer() as issuer:
        yield issuer


@pytest.fixture(scope="session")
def replicas(cluster, shared_model, issuer):
    """On one database. The first has every hosting setting; the second has none, and little room."""
    with embeddings_server() as embeddings:
        common = {
            "database_url": cluster.migrated_database(),
            "model_url": shared_model.url,
            "model_api_key": "sk-of-the-server",
            **embeddings.settings(),
        }
        hosted = {
            "secret_key": "a long and random text",
            "path_prefix": PREFIX,
            "trusted_proxies": "127.0.0.1, 10.0.0.0/8",
            "cors_origins": ORIGIN,
            "oidc_issuer": issuer.url,
            "oidc_audience": AUDIENCE,
            "oidc_project_claim": "groups",
        }
        with (
            closing(Server(**common, **hosted)) as first,
            closing(Server(**common, max_runs=16, model_concurrency=1)) as second,
        ):
            yield first.wait_until_ready(), second.wait_until_ready()
    for server in (first, second):
        assert "Traceback" not in server.output, server.output


@pytest.fixture
def server(replicas, model):
    return replicas[0]


@pytest.fixture
def replica(replicas, model):
    return replicas[1]


@pytest.fixture
def team(server):
    return Team(server)


@pytest.fixture
def sql(cluster, server):
    return partial(cluster.fetch, server.settings["database_url"])
