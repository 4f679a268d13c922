from contextlib import AsyncExitStack

import pytest

from locum.models import asking
from locum.models.opening import open_models
from locum.settings import read_settings
from tests.models.talking import Talk


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(asking, "_RETRY_DELAYS", (0.001,) * 3)


@pytest.fixture
async def open_catalog(tmp_path, monkeypatch):
    """Takes the text of a locum.toml, and environment variables."""
    async with AsyncExitStack() as stack:

        async def open_one(toml="", **environment):
            (tmp_path / "locum.toml").write_text(toml)
            for name, value in environment.items():
                monkeypatch.setenv(name, value)
            settings = read_settings({"LOCUM_CONFIG": str(tmp_path / "locum.toml"), **environment})
            return await stack.enter_async_context(open_models(settings, None))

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
