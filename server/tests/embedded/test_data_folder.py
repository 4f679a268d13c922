import secrets
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from locum.domain.errors import SetupError
from locum.embedded.data_folder import claim_data_folder, kept_secret


def test_the_folder_is_private_and_has_one_claimant(tmp_path):
    folder = tmp_path / "new" / "data"
    with claim_data_folder(folder):
        assert folder.stat().st_mode & 0o777 == 0o700
        with pytest.raises(SetupError, match="Another `locum serve`"), claim_data_folder(folder):
            pass


def test_a_child_does_not_keep_the_claim(tmp_path):
    with claim_data_folder(tmp_path):
        child = subprocess.Popen(["cat"], stdin=subprocess.PIPE, close_fds=False)
    with child, claim_data_folder(tmp_path):
        assert child.poll() is None


def test_errors_of_the_claimant_pass_through(tmp_path):
    with pytest.raises(ConnectionError), claim_data_folder(tmp_path):
        raise ConnectionError


def test_an_unusable_folder_is_explained(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SetupError, match="set LOCUM_DATA_DIR"), claim_data_folder(tmp_path / "file" / "data"):
        pass


def test_racing_makers_agree_on_one_private_secret(tmp_path):
    together = threading.Barrier(8)

    def make():
        together.wait()
        return secrets.token_hex()

    with ThreadPoolExecutor(8) as pool:
        made = set(pool.map(lambda _: kept_secret(tmp_path, "key", make), range(8)))
    assert made == {kept_secret(tmp_path, "key", lambda: "later")}
    assert list(tmp_path.iterdir()) == [tmp_path / "key"]
    assert (tmp_path / "key").stat().st_mode & 0o777 == 0o600


def test_an_emptied_secret_is_refused(tmp_path):
    (tmp_path / "key").write_text("\n")
    with pytest.raises(SetupError, match="is empty"):
        kept_secret(tmp_path, "key", secrets.token_hex)
