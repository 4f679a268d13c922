"""The docs' examples run, and what the docs list is what exists."""

import re
from pathlib import Path

import pytest

from locum.serving.banner import SNIPPET
from locum.settings import Settings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, server, capsys, tmp_path, monkeypatch, request):
    if page.name == "code-interpreter.md":
        request.getfixturevalue("environment")
    monkeypatch.chdir(tmp_path)
    names = {"client": server.client}
    for example in examples(page):
        exec(example.replace("http://127.0.0.1:8570/v1", server.url).replace("YOUR_KEY", server.key), names)
    if names["client"] is not server.client:
        names["client"].close()
    printed = {"README.md": "You said: Why is the sky blue?", "search.md": "['pump.txt'"}
    assert printed.get(page.name, "") in capsys.readouterr().out


def test_the_readme_has_the_banners_snippet():
    snippet = SNIPPET.format(url='"http://127.0.0.1:8570/v1"', key='"YOUR_KEY"', model='"gpt-4o"')
    assert examples(PAGES[0]) == [snippet]


def test_every_setting_is_documented():
    documented = set(re.findall(r"^\| `LOCUM_(\w+)`", (ROOT / "docs/configuration.md").read_text(), re.M))
    assert documented == {name.upper() for name in Settings.__struct_fields__} - {"FILE"} | {"CACHE_DIR"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = (page.parent / path if path else page).read_text(errors="replace")
        headings = {
            re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in re.findall("^#+ (.*)", target, re.M)
        }
        assert not anchor or anchor in headings, f"{path}#{anchor}"
