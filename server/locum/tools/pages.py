"""Runs in a worker: what is worth reading in something that was fetched."""

from pathlib import Path

from selectolax.lexbor import LexborHTMLParser

from locum.outbound.fetch import Fetched
from locum.retrieval.extraction.limits import ExtractionFailed
from locum.retrieval.extraction.markup import html_lines
from locum.retrieval.extraction.reading import read

_FURNITURE = "nav, body > header, body > footer, [role=navigation], [role=contentinfo], [role=banner], dialog"


def title_and_text(page: Fetched, extension: str, scratch: Path) -> tuple[str, str]:
    if extension == "html":
        return _article(
            LexborHTMLParser(page.text) if page.charset else LexborHTMLParser(page.body, encoding=True)
        )
    scratch.write_bytes(page.body)
    return "", read(scratch, extension)


def _article(document: LexborHTMLParser) -> tuple[str, str]:
    title = document.css_first("title")
    for node in reversed(document.css(_FURNITURE)):
        node.decompose()
    for part in (document.css_first("main, [role=main]"), document.body):
        if part and (text := "\n".join(html_lines(part.html or "")).strip()):
            return " ".join(title.text().split()) if title else "", text
    raise ExtractionFailed("The page has no text. It may need JavaScript, which is not run.")
