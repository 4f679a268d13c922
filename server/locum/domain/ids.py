"""Ids in the hosted API's shapes. Clients pick them out of error texts, so they are alphanumeric."""

import os
import string
import time

_ALPHABET = (string.ascii_letters + string.digits).encode()
_TO_ALPHABET = bytes(_ALPHABET[byte % len(_ALPHABET)] for byte in range(256))


def new_id(prefix: str, length: int = 24) -> str:
    return prefix + os.urandom(length).translate(_TO_ALPHABET).decode()


def new_hex_id(prefix: str) -> str:
    return prefix + os.urandom(16).hex()


def now() -> int:
    return int(time.time())
