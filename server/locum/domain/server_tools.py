"""What `locum.tools` may hold: tools that the server calls itself. See docs/tools.md."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

from msgspec import Meta, Struct

from locum.domain.errors import RequestError

# Stands for a saved credential, wherever a tool's settings are stored or shown.
HIDDEN = "[hidden]"

Url = Annotated[str, Meta(min_length=1, max_length=2048)]
Operations = Annotated[list[Annotated[str, Meta(max_length=512)]], Meta(min_length=1, max_length=128)]
Secrets = Annotated[dict[str, Annotated[str, Meta(max_length=8192)]], Meta(max_length=16)]
Domains = Annotated[list[Annotated[str, Meta(max_length=253)]], Meta(max_length=100)]

HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]{1,128}", re.ASCII)
# These decide where a request goes and where it ends.
TRANSPORT_HEADERS = frozenset({"host", "content-length", "transfer-encoding", "connection", "upgrade"})
_DOMAIN = re.compile(r"[\w-]+(\.[\w-]+)*")


class _Config(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    require_approval: bool | Annotated[list[str], Meta(max_length=128)] = False


class ServiceConfig(_Config, frozen=True, kw_only=True):
    """A service with several operations. Each value in `headers` and `query` is a credential."""

    url: Url | None = None
    operations: Operations | None = None
    headers: Secrets = {}
    query: Secrets = {}

    def __post_init__(self) -> None:
        for name, value in self.headers.items():
            if not HEADER_NAME.fullmatch(name) or name.lower() in TRANSPORT_HEADERS:
                # The name is not repeated, since it may be a whole header, with its secret.
                raise ValueError("a key of 'headers' is not the name of a header that a tool may set")
            if not (value.isascii() and value.isprintable()):
                raise ValueError(f"the header '{name}' must be printable ASCII, with no line break")

    @property
    def secrets(self) -> list[str]:
        return [*self.headers.values(), *self.query.values()]


class OpenApiConfig(ServiceConfig, frozen=True, kw_only=True, tag="openapi"):
    spec: dict[str, Any] | str | None = None
    server_url: Url | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.url is None) == (self.spec is None):
            raise ValueError("an openapi tool needs either 'url' or 'spec'")


class McpConfig(ServiceConfig, frozen=True, kw_only=True, tag="mcp"):
    # One of the operator's local commands.
    name: Annotated[str, Meta(max_length=256)] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.url is None) == (self.name is None):
            raise ValueError("an mcp tool needs either 'url', or the 'name' of a command in locum.toml")
        if self.name is not None and self.secrets:
            raise ValueError("'headers' and 'query' go with 'url' only")


class _SearchConfig(_Config, frozen=True, kw_only=True):
    max_results: Annotated[int, Meta(ge=1, le=20)] = 5


def _check_domains(domains: list[str]) -> None:
    if not all(_DOMAIN.fullmatch(domain) for domain in domains):
        raise ValueError("'allowed_domains' takes bare names, such as example.com")


class WebSearchConfig(_SearchConfig, frozen=True, kw_only=True, tag="web_search"):
    allowed_domains: Domains = []

    def __post_init__(self) -> None:
        _check_domains(self.allowed_domains)


class WebFetchConfig(_Config, frozen=True, kw_only=True, tag="web_fetch"):
    allowed_domains: Domains = []

    def __post_init__(self) -> None:
        _check_domains(self.allowed_domains)


class WikipediaConfig(_SearchConfig, frozen=True, kw_only=True, tag="wikipedia"):
    language: Annotated[str, Meta(max_length=20, pattern=r"^[a-z]+(-[a-z]+)*\Z")] = "en"


class ArxivConfig(_SearchConfig, frozen=True, kw_only=True, tag="arxiv"):
    pass


class PubmedConfig(_SearchConfig, frozen=True, kw_only=True, tag="pubmed"):
    pass


SearchConfig = WebSearchConfig | WikipediaConfig | ArxivConfig | PubmedConfig
ToolConfig = OpenApiConfig | McpConfig | WebFetchConfig | SearchConfig
ToolConfigs = Annotated[list[ToolConfig], Meta(max_length=32)]


def invalid_tool(param: str, problem: object) -> RequestError:
    return RequestError(f"Invalid '{param}': {problem}", param=param, code="invalid_value")


def check_no_secrets(configs: Sequence[ToolConfig], param: str) -> None:
    """For configs that are stored as they come: a run's, or a flow's."""
    for config in configs:
        if isinstance(config, ServiceConfig) and any(value != HIDDEN for value in config.secrets):
            raise invalid_tool(
                param,
                "only an assistant can hold credentials. Save 'headers' and 'query' in its 'locum.tools', "
                "and leave them out here: a tool uses those that the assistant has for the same origin.",
            )
