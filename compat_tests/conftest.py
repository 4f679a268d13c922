"""Set LOCUM_COMPAT_BASE_URL, LOCUM_COMPAT_API_KEY and LOCUM_COMPAT_MODEL to test a running server.

With LOCUM_COMPAT_NGINX set, the suite puts nginx and two replicas in place of its one server.
"""

import os

import openai
import pytest

from compat_tests.nginx import nginx_site
from compat_tests.target import Target
from tests.support.model import NAME, scripted_model
from tests.support.server import running_server


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    with nginx_site(tmp_path_factory.mktemp("nginx")) as site:
        yield site


@pytest.fixture(scope="session")
def shared_target(request, tmp_path_factory):
    if url := os.environ.get("LOCUM_COMPAT_BASE_URL"):
        key = os.environ.get("LOCUM_COMPAT_API_KEY")
        if not key:
            pytest.fail("LOCUM_COMPAT_BASE_URL needs LOCUM_COMPAT_API_KEY too.", pytrace=False)
        yield Target(url.rstrip("/"), key, os.environ.get("LOCUM_COMPAT_MODEL") or "gpt-4o")
    elif os.environ.get("LOCUM_COMPAT_NGINX"):
        yield request.getfixturevalue("site").target
    else:
        with (
            scripted_model() as model,
            running_server(data_dir=tmp_path_factory.mktemp("compat"), model_url=model.url) as server,
        ):
            yield Target(server.url, server.key, NAME, model)


@pytest.fixture
def target(shared_target, monkeypatch):
    if shared_target.scripted:
        shared_target.scripted.reset()
    if shared_target.certificates:
        for variable in ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"):
            monkeypatch.setenv(variable, str(shared_target.certificates))
    return shared_target


@pytest.fixture
def sdk(target):
    with openai.OpenAI(
        base_url=target.url, api_key=target.key, max_retries=0, _strict_response_validation=True
    ) as client:
        yield client
