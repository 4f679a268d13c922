"""The Python that runs in the sandbox, and the file system that it sees."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil

from locum.domain.errors import SetupError
from locum.embedded.files import lock, write_once, writing_to
from locum.embedded.programs import cache_dir, install
from locum.embedded.supervisor import Command, run
from locum.sandbox.bubblewrap import find_bubblewrap

# The name identifies the install, so it changes whenever the packages do.
_NAME = "sandbox-python-1"
_PACKAGES = (
    "python ==3.13.16",
    "pandas ==2.3.3",
    "numpy ==2.5.4",
    "scipy ==1.18.1",
    "matplotlib-base ==3.11.2",
    "seaborn-base ==0.13.2",
    "openpyxl ==3.1.5",
    "xlrd ==2.0.2",
    "libblas * *openblas",
    "libseccomp 2.6.*",
    "bash 5.2.*",
    "coreutils 9.*",
)
LIBRARIES = "pandas, numpy, scipy, matplotlib, seaborn and openpyxl"

PYTHON = "/opt/python/bin/python"
GUEST = "locum_kernel"
_GUEST_SOURCE = Path(__file__).with_name("guest")
_GLIBC = (
    "libc.so.6",
    "libm.so.6",
    "libdl.so.2",
    "libpthread.so.0",
    "librt.so.1",
    "libutil.so.1",
    "libresolv.so.2",
)
_VARIABLES = {
    "PATH": "/opt/python/bin:/bin",
    "HOME": "/tmp",
    "USER": "sandbox",
    "LANG": "C.UTF-8",
    "COLUMNS": "160",
    "PYTHONUTF8": "1",
    "PYTHONPATH": "/opt/kernel",
    "PYTHONTZPATH": "/opt/python/share/zoneinfo",
    "PYTHONDONTWRITEBYTECODE": "1",
    "MPLBACKEND": "agg",
    "MPLCONFIGDIR": "/tmp/.matplotlib",
    # Threads count as processes, and each of these would reserve memory.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    # A pool with a worker for each core of a large machine would pass the cap on processes.
    "PYTHON_CPU_COUNT": "4",
}
_LINKS = {
    "/tmp": "/mnt/tmp",
    "/dev/shm": "/mnt/tmp",
    "/dev/fd": "/proc/self/fd",
    "/dev/stdin": "/proc/self/fd/0",
    "/dev/stdout": "/proc/self/fd/1",
    "/dev/stderr": "/proc/self/fd/2",
    "/bin/sh": "/opt/python/bin/bash",
    "/bin/bash": "/opt/python/bin/bash",
    "/usr/bin": "/opt/python/bin",
}
_DEVICES = {
    "/dev/null": "/dev/null",
    "/dev/random": "/dev/random",
    "/dev/urandom": "/dev/urandom",
    # It reads the same, but cannot be mapped, which would give memory that no process is charged for.
    "/dev/zero": "/dev/full",
}
_HIDDEN = ("/proc/cmdline", "/proc/keys")
# For Chinese, Japanese and Korean. conda-forge has only a set of 180 MB.
_HOST_FONTS = ("wqy-microhei.ttc", "NotoSansCJK-Regular.ttc")


@dataclass(frozen=True)
class Environment:
    bubblewrap: Path
    prefix: Path

    def arguments(self, disk: int, opened: ExitStack) -> tuple[list[str], list[int]]:
        """For bubblewrap, with the descriptors that they name. Only /mnt can be written to."""
        arguments = ["--proc", "/proc", "--size", str(disk), "--tmpfs", "/mnt"]
        for folder in ("/mnt/data", "/mnt/tmp", "/mnt/figures"):
            arguments += ["--perms", "0777", "--dir", folder]
        glibc = _glibc()
        # Left to itself, bubblewrap would make these private to root.
        for folder in ("/bin", "/usr", "/dev", f"/opt/kernel/{GUEST}", *(str(path.parent) for path in glibc)):
            arguments += ["--dir", folder]
        arguments += ["--ro-bind", str(self.prefix), "/opt/python"]
        for library in map(str, glibc):
            arguments += ["--ro-bind", library, library]
        if font := host_font():
            arguments += ["--dir", "/opt/fonts", "--ro-bind", str(font), f"/opt/fonts/{font.name}"]
        hidden = {path: "/dev/null" for path in _HIDDEN if Path(path).exists()}
        for path, source in (_DEVICES | hidden).items():
            arguments += ["--dev-bind", source, path]
        for path, target in _LINKS.items():
            arguments += ["--symlink", target, path]
        for name, value in _VARIABLES.items():
            arguments += ["--setenv", name, value]
        # Copies, since the sandbox's user may have no right to read our own files.
        sources = {path.name: opened.enter_context(path.open("rb")) for path in _GUEST_SOURCE.glob("*.py")}
        for name, file in sources.items():
            arguments += ["--perms", "0444", "--file", str(file.fileno()), f"/opt/kernel/{GUEST}/{name}"]
        arguments += ["--remount-ro", "/proc", "--remount-ro", "/", "--chdir", "/mnt/data"]
        return arguments, [file.fileno() for file in sources.values()]


async def prepare() -> Environment:
    """Installs what is missing. Raises `SetupError` with the reason where no sandbox can be had."""
    bubblewrap = await find_bubblewrap()
    prefix = (await install(_NAME, _PACKAGES)).parent
    warmed = prefix / ".warmed"
    with writing_to(cache_dir(), "LOCUM_CACHE_DIR"):
        if not warmed.exists():
            async with lock(Path(f"{prefix}.lock")):
                if not warmed.exists():
                    await _warm(prefix)
                    write_once(warmed, "")
    return Environment(bubblewrap, prefix)


async def _warm(prefix: Path) -> None:
    script = _GUEST_SOURCE / "warming.py"
    variables = {"MPLCONFIGDIR": str(prefix / "share/matplotlib-cache"), "MPLBACKEND": "agg"}
    command = Command([prefix / "bin/python", "-I", script], prefix, Path(f"{prefix}.log"), variables)
    await run(command, f"The Python for code_interpreter does not work. Delete {prefix} and try again.")


@cache
def host_font() -> Path | None:
    return next((path for name in _HOST_FONTS for path in Path("/usr/share/fonts").rglob(name)), None)


@cache
def _glibc() -> list[Path]:
    """The files of the host's C library, which conda-forge's builds rely on."""
    mapped = [Path(region.path) for region in psutil.Process().memory_maps()]
    folder = next((path.parent for path in mapped if path.name.startswith(("libc.so.6", "libc-2."))), None)
    if folder is None:
        raise SetupError("The sandbox needs a Linux with glibc.")
    files = [*(folder / name for name in _GLIBC), *Path("/").glob("lib*/ld-linux-*.so.?")]
    return [path for path in files if path.exists()]
