"""Bearer tokens from an OpenID Connect issuer."""

import asyncio
import logging
import math
import time
from typing import Any

import httpx2
import jwt
import msgspec

from locum.domain.errors import Unauthorized, Unavailable

log = logging.getLogger("locum")

# Not HS256 and its kin: their keys, being published, would let anyone sign.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
_CLOCK_SKEW_SECONDS = 30
_FRESH_SECONDS = 300
_RECHECK_SECONDS = 2
_FETCH_SECONDS = 5


class _Discovery(msgspec.Struct):
    issuer: str
    jwks_uri: str


class _KeySet(msgspec.Struct):
    keys: list[dict[str, Any]]


class Issuer:
    def __init__(self, url: str, audience: str) -> None:
        self._url = url
        self._audience = audience
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._is_away = False
        self._asked_at = -math.inf
        self._asking = asyncio.Lock()

    async def claims(self, token: bytes) -> dict[str, Any]:
        try:
            return jwt.decode(
                token,
                await self._key(jwt.get_unverified_header(token).get("kid")),
                algorithms=_ALGORITHMS,
                issuer=self._url,
                audience=self._audience,
                leeway=_CLOCK_SKEW_SECONDS,
                options={"require": ["exp"]},
            )
        except jwt.PyJWTError as error:
            # It may quote the token, whose text need not be valid Unicode.
            raise _refused(str(error)[:200].encode(errors="replace").decode().rstrip(".")) from None

    async def _key(self, id: str | None) -> jwt.PyJWK:
        if id not in self._keys:
            await self._refresh(_RECHECK_SECONDS)
        elif not self._asking.locked():
            await self._refresh(_FRESH_SECONDS)
        if key := self._keys.get(id):
            return key
        if self._is_away:
            raise Unavailable("The keys of the token's issuer cannot be fetched. The server's log says why.")
        raise _refused("The issuer does not publish the key that signed it")

    async def _refresh(self, unless_younger: float) -> None:
        """While the issuer is away, the keys that it last published stay good."""
        async with self._asking:
            if time.monotonic() - self._asked_at < unless_younger:
                return
            try:
                async with asyncio.timeout(_FETCH_SECONDS):
                    self._keys, self._is_away = await self._fetch(), False
            except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError, ValueError, jwt.PyJWTError) as error:
                self._is_away = True
                log.warning("Cannot fetch the keys of LOCUM_OIDC_ISSUER: %s", str(error) or "no answer")
            self._asked_at = time.monotonic()

    async def _fetch(self) -> dict[str | None, jwt.PyJWK]:
        async with httpx2.AsyncClient() as http:
            response = await http.get(f"{self._url.rstrip('/')}/.well-known/openid-configuration")
            found = msgspec.json.decode(response.raise_for_status().content, type=_Discovery)
            if found.issuer != self._url:
                raise ValueError(f"it calls itself {found.issuer!r}, which the setting must match exactly")
            response = await http.get(found.jwks_uri)
        published = msgspec.json.decode(response.raise_for_status().content, type=_KeySet).keys
        keys = jwt.PyJWKSet([key for key in published if key.get("use", "sig") == "sig"]).keys
        # A token need not name its key where there is only one.
        return {key.key_id: key for key in keys} | ({None: keys[0]} if len(keys) == 1 else {})


def _refused(reason: str) -> Unauthorized:
    return Unauthorized(f"The bearer token was refused. {reason}.", code="invalid_api_key")
