import asyncio
import os
import shutil
import subprocess
from contextlib import suppress

import asyncpg
import psutil
import pytest

from locum.domain.errors import SetupError
from locum.embedded import postgres, supervisor
from locum.embedded.postgres import embedded_postgres
from tests.embedded.processes import alive, descendants, eventually, kill, python

pytestmark = pytest.mark.usefixtures("children")
root_only = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")

SERVE = """
import asyncio, pathlib, sys
from locum.embedded.postgres import embedded_postgres
async def main():
    async with embedded_postgres(pathlib.Path(sys.argv[1])) as url:
        print(url, flush=True)
        await asyncio.Event().wait()
asyncio.run(main())
"""
KEEP = "CREATE TABLE kept AS SELECT 42 AS answer"
KEPT = "SELECT answer FROM kept"


async def ask(url, query):
    connection = await asyncpg.connect(url)
    try:
        return await connection.fetchval(query)
    finally:
        connection.terminate()


def postmaster(folder):
    return psutil.Process(int((folder / "postgres/data/postmaster.pid").read_text().split()[0]))


async def test_it_is_durable_private_and_has_pgvector(tmp_path, monkeypatch):
    monkeypatch.setenv("PGPORT", "1")
    monkeypatch.setenv("LC_ALL", "xx_XX.missing")
    expected = {"fsync": "on", "max_connections": "400", "listen_addresses": "", "server_encoding": "UTF8"}
    async with embedded_postgres(tmp_path) as url:
        assert {name: await ask(url, f"SHOW {name}") for name in expected} == expected
        assert (await ask(url, "SHOW server_version")).startswith("18.")
        assert await ask(url, "SELECT upper('é')") == "É"
        await ask(url, "CREATE EXTENSION vector")
        assert await ask(url, "SELECT '[0,0]'::vector <-> '[3,4]'") == 5
        assert os.stat(await ask(url, "SHOW unix_socket_directories")).st_mode & 0o777 == 0o700  # noqa: PTH116
        assert os.getpgid(postmaster(tmp_path).pid) != os.getpgid(0)


@pytest.mark.parametrize("name", ["plain", "long" * 50, "a b,'c\"$d&e=%20#é?\\"])
async def test_data_and_url_outlast_a_restart(tmp_path, name):
    async with embedded_postgres(tmp_path / name) as url:
        await ask(url, KEEP)
        processes = descendants(postmaster(tmp_path / name).pid)
    assert alive(processes) == []
    async with embedded_postgres(tmp_path / name) as again:
        assert again == url
        assert await ask(url, KEPT) == 42


async def test_it_is_restarted_even_if_a_busy_backend_stays_behind(tmp_path):
    async with embedded_postgres(tmp_path) as url:
        await ask(url, KEEP)
        busy = asyncio.create_task(ask(url, "DO $$ BEGIN LOOP END LOOP; END $$"))
        while not await ask(url, "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'DO%'"):
            assert not busy.done()
        old = descendants(postmaster(tmp_path).pid)
        postmaster(tmp_path).kill()
        await asyncio.gather(busy, return_exceptions=True)
        answer = None
        while answer is None:
            with suppress(OSError, asyncpg.PostgresError):
                answer = await ask(url, KEPT)
            await asyncio.sleep(0.02)
        assert answer == 42
        assert alive(old) == []


async def test_it_stops_by_itself_when_locum_is_killed(tmp_path):
    async with python(SERVE, tmp_path) as locum:
        assert await locum.stdout.readline()
        left = await kill(locum, watchdogs_too=False)
    assert left
    await eventually(lambda: not alive(left))


async def test_the_next_start_stops_a_server_left_behind(tmp_path):
    async with python(SERVE, tmp_path) as locum:
        await ask((await locum.stdout.readline()).decode().strip(), KEEP)
        left = await kill(locum, watchdogs_too=True)
    assert alive(left)
    async with embedded_postgres(tmp_path) as url:
        assert await ask(url, KEPT) == 42
        assert alive(left) == []


async def test_a_stale_pid_that_is_now_a_strangers_is_harmless(tmp_path):
    async with embedded_postgres(tmp_path):
        _, rest = (tmp_path / "postgres/data/postmaster.pid").read_text().split("\n", 1)
    async with python("import time; time.sleep(60)") as stranger:
        (tmp_path / "postgres/data/postmaster.pid").write_text(f"{stranger.pid}\n{rest}")
        async with embedded_postgres(tmp_path) as url:
            assert await ask(url, "SELECT 1") == 1
        assert stranger.returncode is None


async def test_an_interrupted_initdb_spoils_nothing(tmp_path):
    async with python(SERVE, tmp_path) as locum:
        await eventually(lambda: list(tmp_path.glob("postgres/draft-*/PG_VERSION")), 100)
        await kill(locum, watchdogs_too=False)
    assert not (tmp_path / "postgres/data").exists()
    async with embedded_postgres(tmp_path) as url:
        assert await ask(url, "SELECT 1") == 1


async def test_a_second_start_leaves_the_first_alone(tmp_path):
    async with embedded_postgres(tmp_path):
        first = postmaster(tmp_path)
        with pytest.raises(SetupError, match="Another Locum"):
            async with embedded_postgres(tmp_path):
                pass
        assert alive([first])


async def test_a_failed_start_quotes_the_log(tmp_path):
    async with embedded_postgres(tmp_path):
        pass
    (tmp_path / "postgres/data/postgresql.auto.conf").write_text("work_mem = plenty\n")
    with pytest.raises(SetupError, match=r"(?s)Postgres did not start.*work_mem"):
        async with embedded_postgres(tmp_path):
            pass


async def test_the_log_is_bounded(tmp_path):
    log = tmp_path / "postgres/postgres.log"
    async with embedded_postgres(tmp_path) as url:
        await ask(url, f"DO $$ BEGIN RAISE LOG '%', repeat('x', {supervisor.LOG_BYTES}); END $$")
        await eventually(lambda: log.stat().st_size < 1000)
    assert log.with_name("postgres.old.log").stat().st_size > supervisor.LOG_BYTES


def works(launcher):
    return shutil.which(launcher[0]) and subprocess.run([*launcher, "true"]).returncode == 0


@root_only
async def test_root_can_change_disguise_under_a_private_folder(tmp_path, monkeypatch):
    disguises = [account for account in postgres._DISGUISES if works(account.launcher)]
    tmp_path.chmod(0o700)
    async with embedded_postgres(tmp_path) as url:
        await ask(url, KEEP)
    for account in reversed(disguises):
        monkeypatch.setattr(postgres, "_DISGUISES", [account])
        async with embedded_postgres(tmp_path) as url:
            assert await ask(url, KEPT) == 42
    assert tmp_path.stat().st_mode & 0o777 == 0o700


@root_only
async def test_root_does_not_take_over_a_users_database(tmp_path):
    cluster = tmp_path / "postgres/data"
    cluster.mkdir(parents=True)
    os.chown(cluster, 1234, -1)
    with pytest.raises(SetupError, match="belongs to user 1234"):
        async with embedded_postgres(tmp_path):
            pass
