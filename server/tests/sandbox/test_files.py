"""What is in /mnt/data, and what is kept of it."""

import hashlib
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from locum.domain.sandboxes import Input, MadeFile, lay_out
from locum.store import threads
from tests.sandbox.helpers import Project, printed, run

LIST = "import os; sorted(os.listdir())"


async def test_inputs_have_their_names_and_their_ids(interpreter, project):
    second = await project.upload("../up/sales.csv", b"second")
    first = await project.upload("sales.csv", b"first")
    odd = await project.upload("größe\n\x00.txt", b"")
    session = await interpreter.open(
        await project.claim(run_files=[first], thread_files=[second, odd, first])
    )
    assert session.note.splitlines()[1:4] == [
        f"- /mnt/data/sales.csv (also /mnt/data/{first})",
        f"- /mnt/data/sales (2).csv (also /mnt/data/{second})",
        f"- /mnt/data/größe__.txt (also /mnt/data/{odd})",
    ]
    names = ["sales.csv", first, "sales (2).csv", second, "größe__.txt"]
    cell = await session.run(f"[open('/mnt/data/' + name).read() for name in {names}]", print)
    assert (cell.logs, cell.files) == ("['first', 'first', 'second', 'second', '']\n", {})


NAMES = st.sampled_from(["a", "a (2)", "..", ".", "file-0", "x" * 300 + ".csv", "大" * 200]) | st.text()


@given(st.lists(NAMES, max_size=6), st.sets(st.sampled_from(["a", "a (2)/b", "file"])))
def test_every_input_gets_a_usable_name_of_its_own(names, made):
    inputs = [Input(f"file-{number}", name) for number, name in enumerate(names)]
    layout = lay_out(inputs, [MadeFile(f"made-{path}", path) for path in made])
    assert len(layout.files) == len(names) + len(made)
    for input_id, name in layout.inputs.items():
        assert layout.files[name] == input_id
        assert name not in ("", ".", "..", *layout.inputs, *(path.split("/")[0] for path in made))
        assert (name.isprintable(), "/" in name, len(name.encode()) <= 255) == (True, False, True)


async def test_new_and_changed_files_are_stored(interpreter, project):
    claim = await project.claim()
    code = "import os; os.mkdir('out'); open('out/a.txt', 'w').write('1'); open('empty', 'w').close()"
    first = (await run(interpreter, claim, code)).files
    assert {path: await project.download(made) for path, made in first.items()} == {
        "/mnt/data/empty": b"",
        "/mnt/data/out/a.txt": b"1",
    }
    file = await project.file(first["/mnt/data/out/a.txt"])
    assert (file.purpose, file.filename, file.bytes) == ("assistants_output", "a.txt", 1)
    assert (await run(interpreter, claim, "open('out/a.txt').read(); open('/tmp/b', 'w')")).files == {}
    second = (await run(interpreter, claim, "open('out/a.txt', 'w').write('2')")).files
    assert [await project.download(made) for made in (file.id, *second.values())] == [b"1", b"2"]
    assert (await interpreter.open(claim)).made == first | second


async def test_a_file_with_two_names_is_stored_once_for_each(interpreter, project):
    claim = await project.claim()
    assert len((await run(interpreter, claim, "import os; open('a', 'w'); os.link('a', 'b')")).files) == 2
    assert (await run(interpreter, claim, "")).files == {}


async def test_files_follow_the_thread_between_replicas(replica, project):
    here, there = replica(), replica()
    given = await project.upload("in.txt", b"given")
    claim = await project.claim(thread_files=[given])
    await run(here, claim, "import os; x = 1; os.mkdir('d'); open('d/a', 'w').write('a'); open('b', 'w')")
    assert "- /mnt/data/d/a" in (await there.open(claim)).note
    code = f"import os; os.remove('b'); open('d/a', 'a').write('+'); open('{given}', 'a').write('+'); x"
    moved = await run(there, claim, code)
    assert moved.logs.startswith("[Python was restarted")
    assert moved.logs.endswith("NameError: name 'x' is not defined\n")
    code = "import os; print('x' in dir(), os.path.exists('b'), open('d/a').read(), open('in.txt').read())"
    back = await run(here, claim, code)
    assert back.logs.startswith("[Python was restarted")
    assert back.logs.endswith("\nFalse False a+ given+\n")
    assert (await run(here, claim, LIST)).logs == f"{['d', given, 'in.txt']}\n"
    assert await project.download(given) == b"given"


async def test_deleted_files_disappear_and_inputs_come_back(interpreter, project):
    gone, kept = await project.upload("gone", b"1"), await project.upload("kept", b"2")
    claim = await project.claim(run_files=[gone, kept])
    cell = await run(interpreter, claim, "import os; open('made', 'w'); os.remove('kept')")
    await project.delete(gone)
    await project.delete(cell.files["/mnt/data/made"])
    assert (await run(interpreter, claim, LIST)).logs == f"{[kept, 'kept']}\n"


async def test_files_outlast_a_kernel_that_was_stopped(interpreter, project):
    claim = await project.claim()
    crashed = await run(interpreter, claim, "import os; open('a', 'w').write('saved'); os.abort()")
    assert (crashed.failed, list(crashed.files)) == (True, ["/mnt/data/a"])
    assert (await run(interpreter, claim, "open('a').read()")).logs.endswith("'saved'\n")


async def test_the_host_follows_nothing_that_code_makes(interpreter, project, tmp_path):
    (canary := tmp_path / "canary").write_bytes(b"\x89PNG\r\n\x1a\nsecret")
    claim = await project.claim(run_files=[await project.upload("in.txt", b"given")])
    await run(interpreter, claim, "import os; os.mkdir('d'); open('d/canary', 'w').write('made')")
    code = f"""
        os.symlink({str(canary)!r}, "file")
        os.symlink({str(canary)!r}, "/mnt/figures/1.png")
        os.symlink({str(tmp_path)!r}, "folder")
        os.mkfifo("fifo")
        os.mkfifo("/mnt/figures/2.png")
        open("/mnt/figures/3.png", "w").write("<script>")
        os.remove("in.txt")
        os.symlink({str(canary)!r}, "in.txt")
    """
    cell = await run(interpreter, claim, code)
    assert (cell.logs, cell.files, cell.images) == ("", {}, [])
    assert (await run(interpreter, claim, "open('in.txt').read()")).logs == "'given'\n"
    await run(interpreter, claim, f"os.rename('d', '/tmp/d'); os.symlink({str(tmp_path)!r}, 'd')")
    assert canary.read_bytes().endswith(b"secret")


async def test_a_link_swapped_in_after_a_scan_is_not_followed(kernel, tmp_path):
    (canary := tmp_path / "canary").write_text("secret")
    code = f"import os; os.symlink({str(tmp_path)!r}, 'd'); os.symlink({str(canary)!r}, 'f'); os.mkfifo('p')"
    await printed(kernel, code)
    for path in ("d/canary", "f", "p"):
        with pytest.raises(OSError, match=r"Not a directory|symbolic links|Not a regular file"):
            await anext(kernel.data.read(path, 6))
    with pytest.raises(NotADirectoryError):
        await kernel.data.write("d/canary", 0, kernel.data.read("f", 0))
    await kernel.data.remove("d/canary")
    assert canary.read_text() == "secret"


async def test_what_is_stored_is_capped_too(replica, project, monkeypatch):
    monkeypatch.setattr("locum.tools.workspace.MOST_FILES", 3)
    interpreter, claim = replica(code_disk_mb=1), await project.claim()
    sparse = await run(interpreter, claim, "for name in 'ab': open(name, 'w').truncate(700_000)")
    assert list(sparse.files) == ["/mnt/data/a"]
    assert "'b' (the thread's files would be too large)" in sparse.logs
    many = await run(interpreter, claim, r"for name in [b'c\xff', 'd', 'e', 'f']: open(name, 'w')")
    assert list(many.files) == ["/mnt/data/f", "/mnt/data/e"]
    assert "'d' (a cell may save 1,000 files, and a thread 3)" in many.logs
    assert "not UTF-8" in many.logs
    assert (await run(interpreter, claim, "1")).logs == "1\n"


async def test_an_unpacked_archive_leaves_places_for_results(interpreter, project, monkeypatch):
    monkeypatch.setattr("locum.tools.workspace.MOST_FILES_OF_A_CELL", 2)
    claim = await project.claim()
    unpacked = await run(interpreter, claim, "for name in [*'abc', 'summary']: open(name, 'w')")
    assert list(unpacked.files) == ["/mnt/data/summary", "/mnt/data/c"]
    assert list((await run(interpreter, claim, "open('later', 'w')")).files) == ["/mnt/data/later"]


async def test_made_files_count_toward_the_projects_storage(interpreter, project):
    await project.db.execute("UPDATE projects SET storage_bytes = 100 WHERE id = $1", project.id)
    code = "open('large', 'w').write('x' * 101); open('small', 'w').write('x');"
    cell = await run(interpreter, await project.claim(), code)
    assert list(cell.files) == ["/mnt/data/small"]
    assert "storage limit of 100 bytes" in cell.logs


async def test_large_inputs_stream_or_are_said_not_to_fit(replica, project):
    data = bytes(range(256)) * 2**16
    ids = [await project.upload(name, data) for name in ("fits", "spills")]
    interpreter, claim = replica(code_disk_mb=24), await project.claim(run_files=ids)
    await interpreter.evaluate(project.id, "", {})
    tracemalloc.start()
    try:
        cell = await run(
            interpreter, claim, "import hashlib; hashlib.sha1(open('fits', 'rb').read()).digest()"
        )
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    missing = "[Missing from /mnt/data: 'spills' (No space left on device).]"
    assert cell.logs == f"{missing}\n{hashlib.sha1(data).digest()}\n"
    assert peak < len(data) / 2


async def test_threads_and_projects_share_nothing(interpreter, project):
    given = await project.upload("in.txt", b"secret")
    await run(
        interpreter, await project.claim(run_files=[given]), "x = 1; open('a', 'w'); open('/tmp/a', 'w')"
    )
    look = (
        "import os; seen = ['x' in dir(), os.listdir(), os.path.exists('/tmp/a')]; x = open('a', 'w'); seen"
    )
    other = await Project.create(project.db)
    for claim in (await project.claim(), await other.claim(run_files=[given])):
        assert (await run(interpreter, claim, look)).logs == "[False, [], False]\n"
    for _ in range(2):
        assert (await interpreter.evaluate(project.id, look, {})).value == [False, [], False]


async def test_a_deleted_threads_files_expire_unless_they_are_in_use(interpreter, project):
    claim = await project.claim()
    made = (await run(interpreter, claim, "open('a', 'w'); open('b', 'w')")).files
    await project.claim(thread_files=[made["/mnt/data/b"]])
    await threads.table.delete(project.db, project.id, claim.run.thread_id)
    assert [(await project.file(each)).expires_at is None for each in made.values()] == [False, True]
