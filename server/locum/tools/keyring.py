"""An assistant's credentials, and which of them a tool may use."""

from collections.abc import Mapping

import msgspec
from msgspec.structs import replace
from yarl import URL

from locum.domain.server_tools import HIDDEN, ServiceConfig, ToolConfig
from locum.outbound.credentials import Credentials
from locum.outbound.rules import same_origin
from locum.store.credentials import Sealed
from locum.tools.server_tool import ToolFailed
from locum.vault import Vault

_MAX_ADDRESS = 2048


class Keyring:
    def __init__(self, vault: Vault, project: int, sealed: Sealed) -> None:
        self._vault = vault
        self._project = project
        self.sealed = dict(sealed)

    def credentials(self, config: ServiceConfig, address: URL) -> Credentials:
        """A config's own values, with the saved ones for those that are hidden, or if it has none."""
        if not config.secrets:
            return self._saved(address)
        saved = self._saved(address) if HIDDEN in config.secrets else Credentials(address.origin())
        return Credentials(
            saved.origin,
            _revealed(config.headers, saved.headers, address),
            _revealed(config.query, saved.query, address),
        )

    def add(self, address: URL, credentials: Credentials) -> None:
        if len(str(address)) > _MAX_ADDRESS:
            raise ToolFailed(f"The URL is longer than {_MAX_ADDRESS:,} characters.")
        if str(address) in self.sealed and self._open(str(address)) != credentials:
            raise ToolFailed("An earlier tool has the same URL and other credentials. One URL takes one set.")
        text = msgspec.json.encode([credentials.headers, credentials.query]).decode()
        self.sealed[str(address)] = self._vault.seal(text, self._purpose(address))

    def _saved(self, address: URL) -> Credentials:
        """Those of this very address, or else its origin's, if there is no doubt which are meant."""
        if str(address) in self.sealed:
            return self._open(str(address))
        near = [self._open(other) for other in self.sealed if same_origin(URL(other), address)]
        return near[0] if near and all(each == near[0] for each in near) else Credentials(address.origin())

    def _open(self, address: str) -> Credentials:
        url = URL(address)
        headers, query = msgspec.json.decode(self._vault.open(self.sealed[address], self._purpose(url)))
        return Credentials(url.origin(), headers, query)

    def _purpose(self, address: URL) -> str:
        return f"credentials of project {self._project} for {address.origin()}"


def hidden(config: ToolConfig) -> ToolConfig:
    """The config as it is stored and shown."""
    if not isinstance(config, ServiceConfig):
        return config
    return replace(
        config, headers=dict.fromkeys(config.headers, HIDDEN), query=dict.fromkeys(config.query, HIDDEN)
    )


def _revealed(given: Mapping[str, str], saved: Mapping[str, str], address: URL) -> dict[str, str]:
    for name, value in given.items():
        if value == HIDDEN and name not in saved:
            raise ToolFailed(
                f"The assistant has no saved value of '{name}' for this URL at {address.origin()}. "
                "A credential goes only to the origin that it was saved for, so save the value again."
            )
    return {name: saved[name] if value == HIDDEN else value for name, value in given.items()}
