"""Exchanges recorded with the hosted API: one JSON file a conversation, in LOCUM_REFERENCE_DATA/recorded."""

import json
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path


def objects_in(value):
    """Every JSON object in a value, outermost first."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from objects_in(item)


def find(value, **fields):
    return [found for found in objects_in(value) if fields.items() <= found.items()]


@dataclass(frozen=True)
class Recording:
    name: str
    date: str | None
    exchanges: list

    def is_before(self, date):
        return self.date is not None and self.date < date


@cache
def recordings():
    folder = os.environ.get("LOCUM_REFERENCE_DATA")
    if not folder:
        return {}
    files = {
        path.stem: json.loads(path.read_bytes()) for path in sorted(Path(folder).glob("recorded/*.json"))
    }
    assert files, f"{folder} holds no recorded/*.json"
    return {
        name: Recording(name, file["source"]["recorded"], file["exchanges"]) for name, file in files.items()
    }


@cache
def _all_objects():
    return list(objects_in([recording.exchanges for recording in recordings().values()]))


def find_anywhere(**fields):
    return [found for found in _all_objects() if fields.items() <= found.items()]
