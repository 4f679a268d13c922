"""Encrypts the credentials that Locum stores."""

import hashlib
import secrets
from functools import cached_property

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from locum.domain.errors import RequestError

_NONCE_BYTES = 12


class Vault:
    """A sealed text opens only for the `purpose` that it was sealed for."""

    def __init__(self, secret_key: str | None) -> None:
        self._secret_key = secret_key

    def seal(self, text: str, purpose: str) -> bytes:
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, text.encode(), purpose.encode())

    def open(self, sealed: bytes, purpose: str) -> str:
        try:
            text = self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], purpose.encode())
        except InvalidTag:
            raise RequestError(
                "A stored credential was encrypted with another LOCUM_SECRET_KEY. Restore that key, "
                "or save the credential again."
            ) from None
        return text.decode()

    @cached_property
    def _cipher(self) -> AESGCM:
        if not self._secret_key:
            raise RequestError(
                "Credentials are stored encrypted, and this server has no key for that. "
                "Set LOCUM_SECRET_KEY to a long random text, the same on every replica."
            )
        # People choose these keys, so guessing one is made slow.
        return AESGCM(hashlib.scrypt(self._secret_key.encode(), salt=b"locum", n=2**14, r=8, p=1, dklen=32))
