"""Who a request stands for, and in which project."""

from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING

from msgspec.structs import replace

from locum.domain.common import DEFAULT_PROJECT, Caller
from locum.domain.errors import Forbidden, SetupError, Unauthorized
from locum.domain.projects import SECRET_PREFIX, digest
from locum.settings import Settings
from locum.store.directory import Directory

if TYPE_CHECKING:
    from locum.api.oidc import Issuer

_OWNER = Caller(DEFAULT_PROJECT, may_inspect=True, role="admin")
_SECRET_PREFIX = SECRET_PREFIX.encode()


class Identities:
    def __init__(self, directory: Directory, settings: Settings) -> None:
        assert settings.api_key
        if bool(settings.oidc_issuer) != bool(settings.oidc_audience):
            raise SetupError("Set both LOCUM_OIDC_ISSUER and LOCUM_OIDC_AUDIENCE, or neither.")
        self._directory = directory
        self._owner = digest(settings.api_key.encode())
        self._claim = settings.oidc_project_claim
        self._issuer: Issuer | None = None
        if settings.oidc_issuer:
            # Its library is slow to load.
            self._issuer = import_module("locum.api.oidc").Issuer(
                settings.oidc_issuer, settings.oidc_audience
            )

    async def caller(self, headers: Iterable[tuple[bytes, bytes]]) -> Caller:
        secrets, named, chosen = [], [], []
        for name, value in headers:
            if name == b"authorization" and value[:7].lower() == b"bearer ":
                secrets.append(value[7:].strip())
            elif name == b"api-key":
                secrets.append(value.strip())
            elif name == b"x-locum-project":
                named.append(value.strip().decode("latin-1"))
            elif name == b"x-locum-admin-project":
                chosen.append(value.strip().decode("latin-1"))

        caller = await self._holder(secrets)
        if chosen:
            caller.require_admin()
            caller = await self._moved(caller, chosen, "X-Locum-Admin-Project")
        if caller.role == "gateway":
            caller = await self._moved(caller, named, "X-Locum-Project")
        project = self._directory.project(caller.project)
        # Ignoring it would put every team behind a gateway with the wrong key into one project.
        if named and named != [project.name]:
            raise Forbidden("Only a gateway key may choose its project with the header X-Locum-Project.")
        if project.disabled and caller.role in ("member", "gateway"):
            raise Forbidden(f"The project '{project.name}' is disabled.", code="project_disabled")
        return caller

    async def _holder(self, secrets: list[bytes]) -> Caller:
        """Azure's clients may send a key and, beside it, a placeholder."""
        if not secrets:
            raise Unauthorized(
                "You didn't provide an API key. Send it in the header 'Authorization: Bearer YOUR_KEY'.",
                code="invalid_api_key",
            )
        digests = [digest(secret) for secret in secrets]
        if self._owner in digests:
            return _OWNER
        caller = self._stored(digests)
        may_be_new = caller is None and any(secret.startswith(_SECRET_PREFIX) for secret in secrets)
        if may_be_new or self._directory.is_stale:
            await self._directory.catch_up()
            caller = self._stored(digests)
        if caller:
            return caller
        if self._issuer and (token := next((each for each in secrets if each.count(b".") == 2), None)):
            return await self._bearer((await self._issuer.claims(token)).get(self._claim))
        raise Unauthorized(
            "Incorrect API key provided. Use the key that `locum serve` shows when it starts, "
            "or one from `locum keys create` that has not been revoked.",
            code="invalid_api_key",
        )

    def _stored(self, digests: list[bytes]) -> Caller | None:
        return next(filter(None, map(self._directory.holder, digests)), None)

    async def _bearer(self, claim: object) -> Caller:
        names = {name for name in (claim if isinstance(claim, list) else [claim]) if isinstance(name, str)}
        if not any(map(self._directory.named, names)):
            await self._directory.catch_up()
        projects = [*filter(None, map(self._directory.named, names))]
        if len(projects) != 1:
            raise Forbidden(
                f"The token's claim '{self._claim}' must name one project, but it names {len(projects)}."
            )
        return Caller(projects[0].id, may_inspect=False)

    async def _moved(self, caller: Caller, names: list[str], header: str) -> Caller:
        if len(names) != 1:
            raise Forbidden(f"This key needs exactly one {header} header, with the name of a project.")
        if not self._directory.named(names[0]):
            await self._directory.catch_up()
        if project := self._directory.named(names[0]):
            return replace(caller, project=project.id)
        raise Forbidden(
            f"{header} names {names[0][:100]!r}, which is not a project.", code="project_not_found"
        )
