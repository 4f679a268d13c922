from contextlib import AsyncExitStack

import pytest

from locum.domain.projects import Profile
from locum.models import asking
from locum.models.opening import open_models
from locum.settings import read_settings
from tests.models.talking import Talk


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(asking, "_RETRY_DELAYS", (0.001,) * 3)


@pytest.fixture
def second_project():
    """The settings of project 2, for a test to fill in."""
    return {}


@pytest.fixture
async def open_catalog(tmp_path, monkeypatch, second_project):
    """Takes the text of a locum.toml, and environment variables."""
    async with AsyncExitStack() as stack:

        def profile(project):
            return Profile(id=project, name="", **second_project if project == 2 else {})

        async def open_one(toml="", **environment):
            (tmp_path / "locum.toml").write_text(toml)
            for name, value in environment.items():
                monkeypatch.setenv(name, value)
            settings = read_settings({"LOCUM_CONFIG": str(tmp_path / "locum.toml"), **environment})
            return await stack.enter_async_context(open_models(settings, None, profile))

        yield open_one


@pytest.fixture
def talk_with(open_catalog, model):
    """The scripted model, with these lines under its name in locum.toml."""

    async def talk(*facts):
        toml = "\n".join(["[models.scripted]", *facts])
        return Talk(await open_catalog(toml, LOCUM_MODEL_URL=model.url), "scripted")

    return talk


@pytest.fixture
async def ask(talk_with):
    return await talk_with()
