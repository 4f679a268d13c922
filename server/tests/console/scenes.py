"""What several of the console's tests set up and do."""

import textwrap

from playwright.sync_api import expect

from tests.extraction.test_pdf import pdf

MANUAL = (
    "The Tern 40 is a submersible pump for wells up to 40 metres deep. It draws 750 watts and lifts 60 "
    "litres a minute. Lower it on the steel cable, never on the power cord. Rinse the intake filter every "
    "three months, or monthly in sandy water. Drain the housing before the first frost, and store the pump "
    "upright. If the red lamp blinks twice, the motor has overheated and restarts after ten minutes."
)
WARRANTY = (
    "This warranty applies to pumps bought from an approved dealer. The motor is covered for five years, and "
    "seals and cables for two. Frost damage is not covered. Keep the receipt, and quote the serial number."
)


def document(folder, name, text):
    path = folder / name
    path.write_bytes(pdf([(50, at, line) for at, line in enumerate(textwrap.wrap(text, 100))]))
    return path


def drop(page, label, *paths):
    """Drags files from the desktop, as the browser itself reports that."""
    zone = page.get_by_text(label)
    zone.scroll_into_view_if_needed()
    box = zone.bounding_box()
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    session = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": box["x"], "y": box["y"], "data": data})


def playground(console, **settings):
    assistant = console.server.client.beta.assistants.create(**{"model": "scripted", **settings})
    console.open(f"/assistants/{assistant.id}")
    return assistant


def say(console, text):
    console.field("Message").fill(text)
    expect(console.button("Send")).to_be_enabled()
    console.field("Message").press("Enter")


def answer(page):
    return page.get_by_role("article", name="Assistant").last


def downloaded(page, trigger):
    with page.expect_download() as download:
        trigger.click()
    return download.value.suggested_filename, download.value.path().read_bytes()


def save(console):
    console.button("Save").click()
    expect(console.page.get_by_text("Unsaved")).to_be_hidden()
