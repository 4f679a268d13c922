import re
from pathlib import Path

import pytest

import locum
from locum.domain.errors import SetupError
from locum.settings import Settings
from locum.upkeep import setup


def test_setup_knows_of_every_download():
    """When this fails, teach `locum setup` the new one, and proof_offline.py to use it."""
    package = Path(locum.__file__).parent
    fetching = re.compile(r"await (hub\.|programs\.)?(download|install)\(")
    assert {str(p.relative_to(package)) for p in package.rglob("*.py") if fetching.search(p.read_text())} == {
        *("embedded/postgres.py", "embedded/ollama.py", "embedded/starter.py"),
        *(
            "models/tokens.py",
            "retrieval/local_embedder.py",
            "sandbox/bubblewrap.py",
            "sandbox/environment.py",
        ),
    }


async def test_a_part_that_fails_is_named_and_the_others_are_still_fetched(model, embeddings, monkeypatch):
    async def unreachable():
        raise SetupError("No network.")

    monkeypatch.setattr(setup, "vocabulary_folder", unreachable)
    with pytest.raises(SetupError) as failure:
        await setup.fetch_everything(Settings(model_url=model.url, **embeddings.settings()))
    told = str(failure.value).splitlines()
    assert told[1:4] == [
        "Postgres: ready.",
        "The token vocabulary: failed. No network.",
        "The embedder: not needed with these settings.",
    ]
    assert told[-1] == "Ollama and the starter model: not needed with these settings."
