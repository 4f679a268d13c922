import re

import httpx2
import pytest
from playwright.sync_api import expect

from tests.console.browser import Console
from tests.console.scenes import answer, say
from tests.support.server import running_server


def test_the_page_has_a_strict_policy_and_its_files_are_cached(server):
    url = server.url.removesuffix("/v1") + "/console"
    page = httpx2.get(f"{url}/threads/thread_1")
    assert page.headers["cache-control"] == "no-store"
    policy = page.headers["content-security-policy"]
    assert policy.startswith("default-src 'none'; script-src 'self';")
    assert not re.search(r"unsafe|http|\*|data:", policy)
    assert httpx2.get(url).headers["content-security-policy"] != policy
    assert httpx2.head(url).status_code == 200

    name = re.search(r'src="\./(assets/[^"]+\.js)"', page.text)[1]
    packed = httpx2.get(f"{url}/{name}")
    plain = httpx2.get(f"{url}/{name}", headers={"accept-encoding": "identity"})
    assert (packed.headers["content-encoding"], plain.headers.get("content-encoding")) == ("gzip", None)
    assert packed.content == plain.content
    assert "immutable" in packed.headers["cache-control"]
    assert "react-aria" in httpx2.get(f"{url}/licenses.txt").text
    for missing in ("assets/gone.js", "assets/..%2F..%2Fsettings.py"):
        assert httpx2.get(f"{url}/{missing}").status_code == 404


def test_signing_in_by_hand_and_out(console, page, server):
    console.expect_refusal(401)
    page.goto(f"{console.url}/stores")
    page.get_by_label("API key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Incorrect API key")
    console.check("sign-in")

    page.get_by_label("API key").fill(f" {server.key} ")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Vector stores")
    page.reload()
    console.button("Sign out").click()
    expect(page.get_by_label("API key")).to_be_visible()
    assert server.key not in page.evaluate("JSON.stringify(localStorage)")


def test_a_link_signs_in_a_tab_that_is_already_open(console, page):
    page.goto(f"{console.url}/stores")
    expect(page.get_by_label("API key")).to_be_visible()
    console.open("/stores")
    expect(page.get_by_role("heading", level=1)).to_have_text("Vector stores")
    assert page.url == f"{console.url}/stores"


def test_the_theme_is_chosen_by_keyboard_and_kept(console, page):
    console.open("/no/such/page/")
    expect(page.get_by_text("There is no page here")).to_be_visible()
    console.check("not-found")
    console.button("Theme").focus()
    page.keyboard.press("Enter")
    expect(page.get_by_role("menuitem", name="System")).to_be_focused()
    page.keyboard.press("End")
    page.keyboard.press("Enter")
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


def test_the_watch_on_the_page_can_fail(browser, server):
    with browser.new_context() as context:
        console = Console(context.new_page(), server)
        page = console.open("/stores")
        expect(page.get_by_role("heading", level=1)).to_be_visible()
        with page.expect_console_message(lambda message: message.text.startswith("CSP: script-src")):
            page.evaluate("""() => {
                document.body.append(document.createElement("button"));
                document.body.append(Object.assign(document.createElement("script"), {text: "ran = 1"}));
            }""")
        assert not page.evaluate("'ran' in window")
        assert any(problem.startswith("CSP") for problem in console.problems)
        with pytest.raises(AssertionError, match="button-name"):
            console.check("faulty")


def test_the_banners_link_signs_in_under_a_path_prefix(console, page, model, database_url, tmp_path):
    settings = {"api_key": None, "data_dir": tmp_path, "model_url": model.url, "path_prefix": "/team/locum"}
    with running_server(database_url=database_url, **settings) as console.server:
        assistant = console.server.client.beta.assistants.create(model="gpt-4o", name="Found")
        page.goto(console.server.wait_for_output(r"Console +(\S+)")[1])
        page.get_by_role("link", name="Found").click()
        expect(page).to_have_url(f"{console.url}/assistants/{assistant.id}")
        assert "/team/locum/console/" in page.url
        page.reload()
        say(console, "Hello")
        expect(answer(page)).to_contain_text("You said: Hello")
        page.go_back()
        expect(page).to_have_url(f"{console.url}/assistants")
        assert not any("#" in entry for entry in page.evaluate("navigation.entries().map(({url}) => url)"))
        page.close()
