"""What nodes hand to each other: JSON, of a limited size."""

from collections.abc import Mapping

import msgspec

from locum.domain.errors import LocumError

Names = Mapping[str, object]

MAX_CHARACTERS = 4_000_000
MAX_DEPTH = 100


class TemplateFault(LocumError):
    """Its text completes a sentence about a template, such as "takes too much work"."""


def require_room(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise TemplateFault(f"makes a value of more than {MAX_CHARACTERS:,} characters")


def is_too_deep(value: object) -> bool:
    """A loop can wrap a value once more on each pass, until nothing could read it back."""
    level = [value]
    for _ in range(MAX_DEPTH):
        holders = (
            each.values() if isinstance(each, dict) else each
            for each in level
            if isinstance(each, dict | list)
        )
        if not (level := [part for holder in holders for part in holder]):
            return False
    return True


def _null_if_undefined(value: object) -> None:
    if value:
        raise TemplateFault("makes a value that is not JSON")


to_json = msgspec.json.Encoder(enc_hook=_null_if_undefined).encode


def to_text(value: object) -> str:
    if isinstance(value, str):
        return value
    encoded = to_json(value)
    return "" if encoded == b"null" else encoded.decode()
