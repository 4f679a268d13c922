import asyncio
import zipfile
from types import SimpleNamespace

import pytest

from locum.domain.errors import SetupError
from locum.settings import Settings
from locum.upkeep.backup import back_up
from locum.upkeep.restore import restore
from tests.files.scenes import filled, found
from tests.moving.scenes import Movable, locum
from tests.support.conversation import WEATHER
from tests.support.server import running_server


def restored(backup, *, replace=False, **settings):
    given = Settings(**{name: str(value) for name, value in settings.items()})
    return "\n".join(asyncio.run(restore(given, backup, replace=replace)))


@pytest.fixture(scope="module")
def old(tmp_path_factory, shared_model, embeddings):
    """A data folder, and a backup that was taken while its server ran."""
    shared_model.reset()
    folder = tmp_path_factory.mktemp("backup")
    old = SimpleNamespace(data=folder / "data", backup=folder / "locum.zip")
    old.settings = {"api_key": None, "model_url": shared_model.url, **embeddings.settings()}
    with running_server(data_dir=old.data, **old.settings) as server:
        old.key, old.talk = server.key, Movable(server.client, "Weather? \0", tools=[WEATHER])
        old.waiting = old.talk.run()
        old.store_id, old.file_id = filled(server.client, "Filip likes cake.")
        locum("backup", old.backup, data_dir=old.data)
        with pytest.raises(SetupError, match="Stop it"):
            restored(old.backup, replace=True, data_dir=old.data)
        old.talk.cancel(old.waiting)
    old.secret = (old.data / "secret-key").read_text()
    return old


def backed_up(path, data):
    asyncio.run(back_up(Settings(data_dir=str(data)), path))
    return path


@pytest.fixture(scope="module")
def replaced(old, tmp_path_factory):
    """A data folder whose broken database has been replaced by the backup."""
    data = tmp_path_factory.mktemp("data")
    (data / "postgres/data").mkdir(parents=True)
    (data / "postgres/data/PG_VERSION").write_text("broken")
    (data / "secret-key").write_text("another")
    with pytest.raises(SetupError, match=r"already has other data \(postgres, secret-key\).*--replace"):
        restored(old.backup, data_dir=data)
    assert "What was there is now in" in locum("restore", old.backup, "--replace", data_dir=data)
    return data


def test_a_restore_sets_aside_what_it_replaces_even_if_that_is_broken(old, replaced):
    (aside,) = replaced.glob("replaced-*")
    assert (aside / "postgres/data/PG_VERSION").read_text() == "broken"
    assert [(each / "secret-key").read_text() for each in (aside, replaced)] == ["another", old.secret]
    assert [path.stat().st_mode & 0o777 for path in (old.backup, replaced / "secret-key")] == [0o600] * 2


def test_a_run_goes_on_after_a_restore_and_a_move_to_a_postgres_of_ones_own(old, replaced, cluster, tmp_path):
    cold = backed_up(tmp_path / "cold.zip", replaced)
    url = cluster.empty_database()
    cluster.fetch(url, "CREATE EXTENSION vector")
    cluster.fetch(url, "CREATE ROLE tenant LOGIN")
    cluster.fetch(url, "GRANT ALL ON SCHEMA public TO tenant")
    own = {"database_url": url.replace("locum@", "tenant:se%40cret@"), "data_dir": tmp_path}
    assert "Set LOCUM_SECRET_KEY" in restored(cold, **own)
    assert (tmp_path / "secret-key").read_text() == old.secret
    with pytest.raises(SetupError, match="never replaces"):
        restored(cold, replace=True, **own)
    with running_server(**old.settings, **own) as server:
        assert server.key == old.key
        assert found(server.client, old.store_id, "cake") == [old.file_id]
        old.talk.move_to(server.client)
        assert old.talk.settled(old.talk.submit(old.waiting, "Rain")).status == "completed"
        assert old.talk.texts() == ["Weather? \0", "The tool said: Rain"]


def test_a_backup_overwrites_nothing_and_needs_a_database(old, tmp_path):
    with pytest.raises(SetupError, match="exists already"):
        backed_up(old.backup, old.data)
    with pytest.raises(SetupError, match="There is no database"):
        backed_up(tmp_path / "empty.zip", tmp_path / "mistyped")
    assert not any(tmp_path.iterdir())


def test_a_damaged_backup_changes_nothing(old, cluster, tmp_path):
    whole, damaged, url = old.backup.read_bytes(), tmp_path / "damaged.zip", cluster.empty_database()
    for content in (whole[:-100], whole[:5000] + b"?!" + whole[5002:]):
        damaged.write_bytes(content)
        with pytest.raises(SetupError, match="is damaged"):
            restored(damaged, data_dir=tmp_path / "data")
    with zipfile.ZipFile(old.backup) as source, zipfile.ZipFile(damaged, "w") as cut:
        cut.writestr("database.dump", source.read("database.dump")[:-200])
    with pytest.raises(SetupError, match="pg_restore failed"):
        restored(damaged, database_url=url, data_dir=tmp_path / "data")
    assert not cluster.fetch(url, "SELECT FROM pg_tables WHERE schemaname = 'public'")
    assert not (tmp_path / "data").exists()
