import asyncio
import signal
import sys

import psutil
import pytest

from locum.retrieval import extraction
from locum.retrieval.extraction import ExtractionFailed, Extractor, is_searchable
from locum.retrieval.extraction.limits import MAX_TEXT_BYTES


@pytest.fixture
async def extractor():
    extractor = Extractor(1)
    yield extractor
    await extractor.close()


def test_the_extension_decides_what_is_searchable():
    assert all(map(is_searchable, ["REPORT.PDF", "报告.v2.Docx", "a.csv ", ".md"]))
    assert not any(map(is_searchable, ["a.png", "pdf", "a.pdf.zip", ""]))


async def test_each_bad_file_fails_alone_and_names_its_cause(extractor, samples, tmp_path):
    manual = (samples / "manual.docx").read_bytes()
    cases = [
        ("a.png", b"text", "unsupported_file", "not supported"),
        ("a.pdf", b"", "invalid_file", "is empty"),
        ("a.txt", b" \r\n", "invalid_file", "no text"),
        ("a.txt", manual, "invalid_file", "binary"),
        ("a.docx", manual[:5000], "invalid_file", "damaged"),
        ("a.pdf", manual, "invalid_file", r"not a \.pdf"),
        ("a.pdf", (samples / "encrypted.pdf").read_bytes(), "invalid_file", "is encrypted"),
        ("a.docx", (samples / "encrypted.docx").read_bytes(), "invalid_file", "is encrypted"),
        ("a.md", b"word " * (MAX_TEXT_BYTES // 5 + 1), "invalid_file", "5 million tokens"),
    ]
    path = tmp_path / "copy"
    for filename, data, code, cause in cases:
        path.write_bytes(data)
        with pytest.raises(ExtractionFailed, match=cause) as failure:
            await extractor.text_of(path, filename)
        assert failure.value.code == code
    assert "XK-100" in await extractor.text_of(samples / "manual.pdf", "Руководство.PDF")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(signal.SIGSTOP, "took more than"), (signal.SIGKILL, "crashed")],
    ids=["hang", "crash"],
)
async def test_a_parser_that_hangs_or_crashes_fails_one_file(extractor, samples, monkeypatch, fault, cause):
    before = set(psutil.Process().children())
    await extractor.text_of(samples / "manual.doc", "a.doc")
    (worker,) = (child for child in set(psutil.Process().children()) - before if child.nice() == 19)
    worker.suspend()
    with monkeypatch.context() as patch:
        patch.setattr(extraction, "TIMEOUT_SECONDS", 0.1 if fault == signal.SIGSTOP else 60)
        call = asyncio.create_task(extractor.text_of(samples / "manual.doc", "a.doc"))
        await asyncio.sleep(0)
        worker.send_signal(fault)
        with pytest.raises(ExtractionFailed, match=cause) as failure:
            await call
    assert failure.value.code == "server_error"
    assert "XK-100" in await extractor.text_of(samples / "manual.doc", "a.doc")


SERVER = """
import asyncio, pathlib, sys
from locum.retrieval.extraction import Extractor

async def main():
    extractor = Extractor(1)
    assert await extractor.text_of(pathlib.Path(sys.argv[1]), "a.pdf")
    await extractor.close()

asyncio.run(main())
print({"chardet", "office_oxide", "pypdfium2", "python_calamine", "selectolax"} & set(sys.modules))
"""


async def test_the_serving_process_loads_no_parser_and_exits_quietly(samples):
    pipe = asyncio.subprocess.PIPE
    server = await asyncio.create_subprocess_exec(
        sys.executable, "-c", SERVER, samples / "manual.pdf", stdout=pipe, stderr=pipe
    )
    assert await server.communicate() == (b"set()\n", b"")
