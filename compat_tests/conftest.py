"""Set LOCUM_COMPAT_BASE_URL, LOCUM_COMPAT_API_KEY and LOCUM_COMPAT_MODEL to test a running server."""

import os

import openai
import pytest

from compat_tests.target import Target
from tests.support.model import NAME, scripted_model
from tests.support.server import running_server


@pytest.fixture(scope="session")
def shared_target(tmp_path_factory):
    if url := os.environ.get("LOCUM_COMPAT_BASE_URL"):
        key = os.environ.get("LOCUM_COMPAT_API_KEY")
        if not key:
            pytest.fail("LOCUM_COMPAT_BASE_URL needs LOCUM_COMPAT_API_KEY too.", pytrace=False)
        yield Target(url.rstrip("/"), key, os.environ.get("LOCUM_COMPAT_MODEL") or "gpt-4o")
        return
    with (
        scripted_model() as model,
        running_server(data_dir=tmp_path_factory.mktemp("compat"), model_url=model.url) as server,
    ):
        yield Target(server.url, server.key, NAME, model)


@pytest.fixture
def target(shared_target):
    if shared_target.scripted:
        shared_target.scripted.reset()
    return shared_target


@pytest.fixture
def sdk(target):
    with openai.OpenAI(
        base_url=target.url, api_key=target.key, max_retries=0, _strict_response_validation=True
    ) as client:
        yield client
