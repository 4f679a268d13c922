import openai
import pytest
from playwright.sync_api import expect

from tests.console.scenes import downloaded
from tests.hosting.scenes import Team
from tests.support.conversation import Conversation, eventually

_PAST_USAGE = """
    INSERT INTO usage_days
    SELECT id, current_date - n, model, weight * (3 + n * n % 7), 0,
        900 * weight * (4 + n * n % 11), 1000, 0, 0
    FROM projects, generate_series(2, 25) n, (VALUES ('other', 2), ('small', 1)) AS models (model, weight)
    WHERE name = $1
"""


def shown_secret(console):
    secret = console.page.get_by_role("dialog", name="Copy the key now").locator("pre").text_content()
    console.button("Close").click()
    return secret


def is_refused(server, key):
    return server.http.get("/locum/me", headers={"authorization": f"Bearer {key}"}).status_code == 401


def test_a_project_gets_limits_and_keys(console, page, server):
    console.open("/projects")
    console.button("New project").click()
    console.field("Name").fill("research")
    console.button("Create").click()
    console.field("Models").fill("other")
    console.field("Storage in GB").fill("2.5")
    console.button("Save limits").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    project = server.http.get("/locum/projects/research").json()
    assert (project["models"], project["storage_bytes"]) == (["other"], 2_500_000_000)

    console.button("New key").click()
    console.field("Name").fill("notebook")
    console.button("Create").click()
    first = shown_secret(console)
    server.sdk(api_key=first).beta.assistants.create(model="other", name="Only in research")
    with pytest.raises(openai.PermissionDeniedError):
        server.sdk(api_key=first).get("/threads", cast_to=object)
    console.check("project")

    console.button("Rotate notebook").click()
    console.button("Rotate").click()
    second = shown_secret(console)
    eventually(lambda: is_refused(server, first))
    assert not is_refused(server, second)
    console.button("Revoke notebook").click()
    console.button("Revoke").click()
    eventually(lambda: is_refused(server, second))

    page.get_by_role("link", name="Assistants").click()
    console.choose("Project", "research")
    expect(page.locator("tbody").get_by_role("link")).to_have_text(["Only in research"])


def test_a_revoked_key_is_signed_out(console, page, server):
    team = Team(server, may_inspect=True)
    console.open("/projects", key=team.secret)
    expect(page.get_by_text(f"You are in the project {team.name}")).to_be_visible()
    server.http.delete(f"/locum/keys/{team.key['id']}")
    eventually(lambda: is_refused(server, team.secret))
    console.expect_refusal(401)
    page.get_by_role("link", name="Assistants").click()
    expect(page.get_by_label("API key")).to_be_visible()


def test_usage_and_model_health(console, page, server, cluster):
    team = Team(server, may_inspect=True)
    cluster.fetch(server.settings["database_url"], _PAST_USAGE, team.name)
    run = Conversation(team.client, "Hello").run()
    console.open("/usage", key=team.secret)
    cells = page.get_by_role("row", name="scripted").get_by_role("cell")
    expect(cells).to_have_text(["scripted", "1", "10", str(run.usage.completion_tokens)])
    expect(page.get_by_role("img", name="Runs a day. The most was 21")).to_be_visible()
    console.check("usage")
    _, csv = downloaded(page, console.button("Download CSV"))
    assert len(csv.splitlines()) == 1 + 2 * 24 + 1

    page.get_by_role("link", name="Models").click()
    expect(page.get_by_role("row", name="scripted")).to_contain_text("DefaultReachable")
    console.check("models")
