import json
import os

import pytest
from click.testing import CliRunner

from locum.cli import main
from tests.hosting.scenes import bearer
from tests.support.conversation import Conversation, eventually
from tests.support.server import environment, running_server


def commands(**settings):
    def locum(*arguments, code=0, **options):
        variables = dict.fromkeys(os.environ) | environment(**settings)
        result = CliRunner().invoke(main, arguments, env=variables, catch_exceptions=False, **options)
        assert result.exit_code == code, result.output
        return result.stderr if code else result.stdout

    return locum


def test_the_commands_work_before_and_beside_a_server(tmp_path, model):
    locum = commands(data_dir=tmp_path)
    options = (
        "--model",
        "other",
        "--storage",
        "1.5MB",
        "--concurrent-runs",
        "4",
        "--upstream-key",
        "default",
    )
    assert "0 bytes of 1.5 MB" in locum("projects", "create", "research", *options, input="sk-own\n")
    with running_server(data_dir=tmp_path, model_url=model.url) as server:

        def status(secret):
            return server.http.get("/threads", headers=bearer(secret.strip())).status_code

        secret = locum(
            "keys", "create", "--project", "research", "--name", "[b]notebook", "--inspect"
        ).strip()
        assert Conversation(server.sdk(api_key=secret), "Hello").run().status == "completed"
        assert (model.requests[0]["model"], model.headers[0]["authorization"]) == ("other", "Bearer sk-own")

        (key,) = json.loads(locum("keys", "list", "--json"))["data"]
        row = [key["id"], "research", "[b]notebook", "member", "yes", f"…{secret[-4:]}"]
        assert locum("keys", "list").splitlines()[1].split() == row
        rotated = locum("keys", "rotate", key["id"])
        assert (status(rotated), status(secret)) == (200, 401)
        locum("keys", "revoke", key["id"])
        eventually(lambda: status(rotated) == 401, seconds=6)

        locum("projects", "set", "research", "--model", "none", "--storage", "none", "--disable")
        locum("projects", "set", "research", "--remove-upstream-key", "default")
        listed = json.loads(locum("projects", "list", "--json"))
        assert listed == server.http.get("/locum/projects").json()
        expected = {"models": None, "storage_bytes": None, "concurrent_runs": 4, "upstream_keys": []}
        assert listed["data"][1] == listed["data"][1] | expected | {"disabled": True}


@pytest.mark.parametrize(
    ("command", "code", "said"),
    [
        ("projects create default", 1, "exists already"),
        ("projects set nowhere --disable", 1, "no project named 'nowhere'"),
        ("projects set default --storage lots", 2, "such as 10GB"),
        ("projects set default --concurrent-runs 0", 1, "below minimum"),
        ("projects set default --upstream-key default", 1, "Set LOCUM_SECRET_KEY"),
        ("keys create --role gateway --inspect", 1, "cannot have the right"),
        ("keys revoke key_1", 1, "No key has that id"),
    ],
)
def test_a_mistake_is_explained(server, command, code, said):
    locum = commands(database_url=server.settings["database_url"])
    assert said in locum(*command.split(), code=code, input="sk-own")
