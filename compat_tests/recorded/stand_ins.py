"""Rebuilds, from the responses, what a recording left out: file bytes, some bodies, older objects."""

from compat_tests.recorded.recordings import find, find_anywhere

OMITTED = "<multipart omitted>"
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
SETTINGS = ("model", "name", "description", "instructions", "tools")


def file_upload(file):
    """A file of the recorded name and size, holding the text that a search found in it, if one did."""
    found = [r["content"][0]["text"] for r in find_anywhere(file_id=file.get("id", "")) if "content" in r]
    start = PNG_SIGNATURE if file["filename"].endswith(".png") else (found or ["Notes"])[0].encode()
    content = start.ljust(file["bytes"], b"\n")[: file["bytes"]]
    return {"data": {"purpose": file["purpose"]}, "files": {"file": (file["filename"], content)}}


def any_file(purpose="assistants"):
    return {"filename": "notes.txt", "bytes": 5, "purpose": purpose}


def creation_of(id):
    """The path and the body that make an object which existed before the recording began."""
    seen = find_anywhere(id=id)
    if id.startswith("file-"):
        return "/files", file_upload(seen[0] if seen else any_file())
    if id.startswith("asst_"):
        seen = seen or find_anywhere(assistant_id=id, object="thread.run") or [{"model": "gpt-4"}]
        return "/assistants", {"json": {name: seen[0][name] for name in SETTINGS if name in seen[0]}}
    assert id.startswith("thread_"), f"no stand-in for {id}"
    return "/threads", {}


def body_of(exchange, recording):
    """As arguments for an HTTP client."""
    request, answer = exchange["request"], exchange["response"].get("body")
    path, parts = request["path"], find(recording.exchanges, object="upload.part")
    if request["body"] not in (None, OMITTED):
        return {"json": request["body"]}
    if request["method"] != "POST":
        return {}
    if path == "/v1/files":
        refused_purpose = "error" in answer and answer["error"]["message"].split("'")[1]
        return file_upload(any_file(refused_purpose) if refused_purpose else answer)
    if path == "/v1/uploads":
        return {
            "json": {name: answer[name] for name in ("filename", "purpose", "bytes")}
            | {"mime_type": "text/jsonl"}
        }
    if path.endswith("/parts"):
        size = find(recording.exchanges, object="upload")[0]["bytes"] // len(parts)
        return {"files": {"data": ("part", b"x" * size)}}
    if path.endswith("/complete"):
        return {"json": {"part_ids": [part["id"] for part in parts]}}
    return {}
