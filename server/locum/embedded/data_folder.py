"""The data folder: one server at a time, and the secrets kept in it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from locum.domain.errors import SetupError
from locum.embedded.files import try_lock, write_once, writing_to


@contextmanager
def claim_data_folder(data_dir: Path) -> Iterator[None]:
    with ExitStack() as stack:
        with writing_to(data_dir, "LOCUM_DATA_DIR"):
            data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not stack.enter_context(try_lock(data_dir / "serve.lock")):
                raise SetupError(
                    f"Another `locum serve` is using the data folder {data_dir}. "
                    "Stop it, or set LOCUM_DATA_DIR to another folder."
                )
        yield


def kept_secret(data_dir: Path, name: str, make: Callable[[], str]) -> str:
    """Processes that ask at the same moment all get the same secret."""
    path = data_dir / name
    with writing_to(data_dir, "LOCUM_DATA_DIR"):
        if not path.exists():
            data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_once(path, f"{make()}\n")
        secret = path.read_text(encoding="utf-8").strip()
    if not secret:
        raise SetupError(f"{path} is empty. Restore it from a backup, or delete it to have a new one made.")
    return secret
