"""Each limit of the sandbox, against canaries and listeners of the test's own."""

import os
import select
import socket
import sys
from contextlib import ExitStack

import pytest

from locum.domain.errors import RequestError, RunFailed
from locum.sandbox.logs import HEAD_CHARACTERS, TAIL_CHARACTERS, Logs
from tests.embedded.processes import alive, descendants, eventually, kill, python
from tests.sandbox.helpers import printed, sandboxes

ATTEMPT = """
import errno, os
def attempt(action, *arguments):
    try:
        action(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
    return "allowed"
"""


@pytest.fixture
async def attempt(kernel):
    await printed(kernel, ATTEMPT)

    async def outcome(expression):
        return (await printed(kernel, f"print(attempt(lambda: {expression}))")).strip()

    return outcome


async def test_there_is_no_network(kernel, attempt):
    with ExitStack() as stack:
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.bind(("127.0.0.1", 0))
        abstract = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        abstract.bind("")
        await printed(kernel, "from socket import *")
        assert await attempt(f"create_connection({tcp.getsockname()})") == "ENETUNREACH"
        assert await attempt(f"socket(type=SOCK_DGRAM).sendto(b'x', {udp.getsockname()})") == "ENETUNREACH"
        send = f"socketpair(type=SOCK_DGRAM)[0].sendto(b'x', {abstract.getsockname()})"
        assert await attempt(send) == "ECONNREFUSED"
        assert select.select([tcp, udp, abstract], [], [], 0)[0] == []


async def test_the_servers_files_and_environment_are_absent(start_kernel, tmp_path, monkeypatch):
    (canary := tmp_path / "canary").write_text("secret")
    monkeypatch.setenv("CANARY", "secret")
    with canary.open() as inherited:
        os.set_inheritable(inherited.fileno(), True)
        kernel = await start_kernel()
    paths = [str(canary), f"/proc/1/root{canary}", __file__, sys.prefix + "/pyvenv.cfg", "/etc", "/sys"]
    code = f"""
        import glob, os
        print([path for path in {paths} if os.path.exists(path)])
        print([path for path in glob.glob("/proc/*/fd/*") if "canary" in os.path.realpath(path)])
        print([path for path in glob.glob("/proc/*/environ") if os.access(path, os.R_OK)
               and b"CANARY" in open(path, "rb").read()], "CANARY" in os.environ)
        print(sorted(name for name in os.listdir("/proc") if name.isdigit()), os.getuid() != 0)
    """
    assert await printed(kernel, code) == "[]\n[]\n[] False\n['1', '2'] True\n"


async def test_nothing_outside_mnt_can_be_changed(attempt):
    for path in ("/new", "/dev/new", "/opt/python/new", "/opt/kernel/new", "/proc/self/comm"):
        assert await attempt(f"open({path!r}, 'w')") in ("EROFS", "EACCES"), path
    same_mode = "os.chmod('/proc/1/exe', os.stat('/proc/1/exe').st_mode)"
    assert await attempt(same_mode) in ("EROFS", "EACCES")


async def test_there_is_no_way_around_the_limits(kernel, attempt):
    await printed(kernel, "import ctypes, mmap, resource; libc = ctypes.CDLL(None)")
    assert await attempt("os.setuid(0)") in ("EPERM", "EINVAL")
    assert await attempt("os.unshare(os.CLONE_NEWUSER)") == "ENOSYS"
    assert await printed(kernel, "libc.memfd_create(b'', 0), libc.shmget(0, 4096, 0o1600)") == "(-1, -1)\n"
    assert await attempt("mmap.mmap(-1, 4096)") == "EPERM"
    assert await attempt("mmap.mmap(os.open('/dev/zero', os.O_RDWR), 4096)") == "ENODEV"
    assert "not allowed" in await printed(kernel, "resource.setrlimit(resource.RLIMIT_NPROC, (99, 99))")


async def test_time_is_capped_for_every_process(start_kernel):
    kernel, seen = await start_kernel(code_seconds=1), set()
    logs = Logs(lambda _: seen.update(descendants(sandboxes()[0].pid) if not seen else ()))
    code = "import os\nif os.fork(): print('both')\nelse: os.setsid()\nwhile True: pass"
    assert (await kernel.run(code, logs)).failed
    assert (
        logs.text == "both\n[The code was stopped: it ran for more than 1 seconds. All variables are lost.]\n"
    )
    assert (len(seen), alive(seen)) == (3, [])


async def test_work_after_a_cell_is_capped(start_kernel):
    kernel = await start_kernel(code_seconds=1)
    assert await printed(kernel, "import os\nif not os.fork():\n    while True: pass") == ""
    await eventually(lambda: not sandboxes())
    assert not kernel.is_alive


HOGS = {
    "processes": "for _ in range(4):\n    if not os.fork(): hog(90)",
    "files": "open('/tmp/big', 'wb').writelines(b'x' * 2**20 for _ in range(150))\nhog(150)",
    "threads of dead processes": """for _ in range(4):
    if not os.fork():
        threading.Timer(0.1, hog, [90]).start()
        ctypes.CDLL(None).syscall({"x86_64": 60, "aarch64": 93}[os.uname().machine], 0)""",
    "sockets": """for _ in range(8):
    if not os.fork():
        held = [socket.socketpair() for _ in range(100)]
        time.sleep(60)""",
}


@pytest.mark.parametrize("way", HOGS)
async def test_memory_is_capped_in_total(start_kernel, way):
    kernel = await start_kernel(code_memory_mb=256, code_seconds=30)
    await printed(kernel, "import ctypes, os, socket, threading, time")
    await printed(kernel, "def hog(megabytes):\n    held = b'x' * (megabytes << 20)\n    time.sleep(60)")
    assert "more than 256 MB of memory" in await printed(kernel, f"{HOGS[way]}\ntime.sleep(60)")


async def test_memory_that_processes_share_counts_once(start_kernel):
    kernel = await start_kernel(code_memory_mb=256)
    code = """
        import multiprocessing, time
        held = b"x" * (120 << 20)
        with multiprocessing.Pool(3) as pool:
            pool.map(time.sleep, [0.2] * 3)
    """
    assert await printed(kernel, code) == ""
    assert (await printed(kernel, "b'x' * (300 << 20)")).endswith("MemoryError\n")
    assert await printed(kernel, "len(held) >> 20") == "120\n"


async def test_processes_are_capped_for_each_kernel(start_kernel):
    code = """
        import os, time
        count = 0
        try:
            while count < 20 and (os.fork() or time.sleep(60)):
                count += 1
        except BlockingIOError:
            pass
        count
    """
    for _ in range(2):
        assert 6 <= int(await printed(await start_kernel(code_processes=8), code)) <= 7


async def test_disk_is_capped_in_total(start_kernel):
    kernel = await start_kernel(code_disk_mb=8)
    code = """
        for count in range(20):
            with open(f"{['/mnt/data', '/tmp', '/dev/shm'][count % 3]}/{count}", "wb") as file:
                file.write(bytes(2**20))
    """
    assert "No space left on device" in await printed(kernel, code)
    assert await printed(kernel, "count") in ("7\n", "8\n")


async def test_the_number_of_files_is_capped(start_kernel, monkeypatch):
    monkeypatch.setattr("locum.sandbox.watch.MOST_ENTRIES", 500)
    code = "import time\nfor name in range(600): open(str(name), 'w').close()\ntime.sleep(60)"
    assert "more than 500 files" in await printed(await start_kernel(), code)


async def test_output_is_capped(kernel):
    long = await printed(kernel, "print('x' * 100_000); 1 / 0")
    assert len(long) < HEAD_CHARACTERS + TAIL_CHARACTERS + 100
    assert long.endswith("ZeroDivisionError: division by zero\n")
    endless = await printed(kernel, "while True: print('x' * 10_000)")
    assert len(endless) < HEAD_CHARACTERS + TAIL_CHARACTERS + 200
    assert "it printed more than 8 MB" in endless


@pytest.mark.parametrize(
    ("sent", "reason"),
    [
        ("b'nonsense\\n'", "could not be read"),
        ("""b'{"failed": false, "value": ' + b'[' * 100_000 + b'\\n'""", "could not be read"),
        ("""b'{"failed": false, "value": "\\xff"}\\n'""", "could not be read"),
        ("b'x' * (9 << 20)", "larger than 8 MB"),
    ],
)
async def test_a_kernel_that_talks_nonsense_is_stopped(kernel, sent, reason):
    code = f"""
        import gc, socket, time
        next(each for each in gc.get_objects() if isinstance(each, socket.socket)).sendall({sent})
        time.sleep(60)
    """
    assert reason in await printed(kernel, code)
    assert not kernel.is_alive


async def test_a_crash_is_noticed_though_children_live(kernel):
    code = "import os, time\nif not os.fork(): time.sleep(60)\nos.abort()"
    assert "Python exited or crashed" in await printed(kernel, code)
    assert sandboxes() == []


SERVER = """
import asyncio
from locum.sandbox import environment, kernel, limits, logs
async def main():
    started = await kernel.Kernel.start(await environment.prepare(), limits.Limits(60, 2**30, 2**20, 8))
    code = "import os, time\\nif os.fork(): print('running')\\nelse: os.setsid()\\ntime.sleep(60)"
    await started.run(code, logs.Logs(lambda text: print(text, flush=True)))
asyncio.run(main())
"""


async def test_kernels_die_with_a_server_that_is_killed(environment):
    async with python(SERVER) as server:
        assert await server.stdout.readline() == b"running\n"
        processes = await kill(server, watchdogs_too=False)
        assert len(processes) == 4
        await eventually(lambda: not alive(processes))


async def test_without_a_sandbox_no_code_runs(interpreter, project, tmp_path, monkeypatch):
    programs = tmp_path / "programs/bubblewrap-0.11/bin"
    programs.mkdir(parents=True)
    (programs.parent / ".installed").touch()
    (programs / "bwrap").write_text("#!/bin/sh\necho 'No permissions to create a namespace' >&2; exit 1")
    (programs / "bwrap").chmod(0o755)
    monkeypatch.setenv("LOCUM_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("PATH", str(programs))
    with pytest.raises(RequestError, match=r"not available.*No permissions to create a namespace"):
        await interpreter.check()
    with pytest.raises(RunFailed, match="No permissions to create a namespace"):
        await interpreter.evaluate(project.id, f"open({str(tmp_path / 'ran')!r}, 'w')", {})
    assert not (tmp_path / "ran").exists()
