"""The flow that every project has."""

import tomllib
from functools import cache
from importlib.resources import files

import msgspec

from locum.domain.flows import Document


@cache
def research() -> Document:
    return msgspec.convert(
        tomllib.loads((files("locum.agents.flows") / "research.toml").read_text()), Document
    )
