import re

from playwright.sync_api import expect

from tests.console.scenes import MANUAL, WARRANTY, document, drop
from tests.hosting.scenes import Team


def test_a_store_takes_a_folder_explains_failures_and_is_searched(console, page, server, tmp_path):
    team = Team(server, may_inspect=True)
    console.open("/stores", key=team.secret)
    console.button("New store").click()
    console.field("Name").fill("Manuals")
    console.button("Create").click()

    document(tmp_path, "tern-40-manual.pdf", MANUAL)
    (tmp_path / "legal").mkdir()
    document(tmp_path / "legal", "warranty.pdf", WARRANTY)
    (tmp_path / "torn.pdf").write_bytes(b"%PDF-1.7 and no more")
    (tmp_path / ".env").write_text("PASSWORD=1")
    drop(page, "Drop documents to search", tmp_path)
    files = page.get_by_role("list", name="Files")
    expect(files.get_by_text(re.compile("^(Completed|Failed)$"))).to_have_count(3, timeout=90_000)
    client = team.client
    (store,) = client.vector_stores.list()
    (failed,) = client.vector_stores.files.list(store.id, filter="failed")
    assert store.file_counts.total == 3
    expect(files.get_by_role("listitem").filter(has_text="torn.pdf")).to_contain_text(
        failed.last_error.message
    )

    question = "How long is the motor covered?"
    page.get_by_role("searchbox").fill(question)
    page.keyboard.press("Enter")
    best = client.vector_stores.search(store.id, query=question).data[0]
    expect(page.locator("summary").first).to_contain_text(f"warranty.pdf{best.score:.3f}")
    console.check("store")

    page.get_by_role("switch", name="Show only the 1 failed file").press("Space")
    expect(files.get_by_role("listitem")).to_have_count(1)
    console.button("Remove torn.pdf").click()
    console.button("Remove").click()
    expect(files.get_by_role("listitem")).to_have_count(2)
    console.button("Delete store").click()
    console.button("Delete").click()
    expect(page.get_by_text("No vector stores yet")).to_be_visible()


def test_a_refused_upload_says_why(console, page, server, tmp_path):
    team = Team(server, may_inspect=True)
    team.change(storage_bytes=100)
    console.expect_refusal(429)
    console.open(f"/stores/{team.client.vector_stores.create().id}", key=team.secret)
    with page.expect_file_chooser() as chooser:
        console.button("Choose files").click()
    chooser.value.set_files(document(tmp_path, "manual.pdf", MANUAL))
    expect(page.get_by_role("alert")).to_contain_text(re.compile("manual.pdf: .*stor"))
