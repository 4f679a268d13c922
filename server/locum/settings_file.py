"""locum.toml: several back ends, and what there is to know about their models. See docs/models.md."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from locum.domain.errors import SetupError

T = TypeVar("T")

# The back end of LOCUM_MODEL_URL, or else the starter model's.
ENVIRONMENT_BACKEND = "default"

Positive = Annotated[int, Meta(ge=1, le=1_000_000)]
Seconds = Annotated[float, Meta(gt=0, le=1_000_000)]
WindowSize = Annotated[int, Meta(ge=256)]
Name = Annotated[str, Meta(min_length=1)]


class BackendEntry(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    provider: Literal["openai", "anthropic", "gemini", "bedrock"] = "openai"
    url: str | None = None
    api_key_env: Name | None = None
    region: Name | None = None
    concurrency: Positive | None = None
    timeout: Seconds | None = None
    discover: bool = True


class ModelEntry(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A fact that is left out is learned from the back end."""

    backend: Name | None = None
    id: Name | None = None
    aliases: list[Name] = []
    fallbacks: list[Name] = []
    context_window: WindowSize | None = None
    tools: bool | None = None
    schemas: bool | None = None
    schemas_with_tools: bool | None = None
    starts_in_thought: bool | None = None
    help: bool = True


class McpEntry(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """An MCP server that runs as a local command. See docs/tools.md."""

    command: Annotated[list[str], Meta(min_length=1)]
    env: dict[str, str] = {}
    secret_env: list[Name] = []
    projects: list[Name] = msgspec.field(default_factory=lambda: ["default"])

    def serves(self, project_name: str) -> bool:
        return project_name in self.projects or "*" in self.projects


class SettingsFile(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    default_model: Name | None = None
    backends: dict[str, BackendEntry] = {}
    models: dict[str, ModelEntry] = {}
    mcp: dict[str, McpEntry] = {}


def read_file(path: Path, environment: Mapping[str, str], *, has_url: bool) -> SettingsFile:
    """`has_url` tells whether LOCUM_MODEL_URL is set."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        for section, kind in (("backends", BackendEntry), ("models", ModelEntry), ("mcp", McpEntry)):
            entries = document.get(section)
            for name, entry in entries.items() if isinstance(entries, dict) else ():
                _convert(entry, kind, f"[{section}.{name}]")
        file = _convert(document, SettingsFile, "the top level")
        for name, backend in file.backends.items():
            _check_backend(name, backend, environment)
        _check_models(file, has_url=has_url)
        for name, server in file.mcp.items():
            if not all(environment.get(variable) for variable in server.secret_env):
                raise ValueError(f"secret_env in [mcp.{name}] must name environment variables that are set")
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}. Check LOCUM_CONFIG.") from None
    except ValueError as error:
        raise SetupError(f"{path} cannot be used: {error}.") from None
    return file


def _convert(table: Any, kind: type[T], place: str) -> T:
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        problem = str(error).replace(" | null", "").replace("$.", "")
        if "unknown field" in problem:
            problem += f". The keys are: {', '.join(kind.__annotations__)}"
        raise ValueError(f"in {place}: {problem}") from None


def _check_backend(name: str, backend: BackendEntry, environment: Mapping[str, str]) -> None:
    place, variable = f"[backends.{name}]", backend.api_key_env
    if name == ENVIRONMENT_BACKEND:
        raise ValueError(f"{place} needs another name, since that one stands for LOCUM_MODEL_URL")
    if backend.provider == "openai" and not backend.url:
        raise ValueError(f'{place} needs a url, such as "http://127.0.0.1:11434/v1"')
    if backend.provider in ("anthropic", "gemini") and not variable:
        raise ValueError(f"{place} needs api_key_env, the name of the variable that holds its key")
    key = environment.get(variable, "").strip() if variable else None
    if key is not None and not (key and key.isascii() and key.isprintable()):
        # The name is not repeated, since it may be the key itself, put there by mistake.
        raise ValueError(f"api_key_env in {place} must name an environment variable that is set to a key")


def _check_models(file: SettingsFile, *, has_url: bool) -> None:
    backends = [*([ENVIRONMENT_BACKEND] if has_url or not file.backends else []), *file.backends]
    names = set(file.models)
    for name, model in file.models.items():
        place = f"[models.{name}]"
        if model.backend not in backends and (model.backend or len(backends) > 1):
            raise ValueError(f"{place} needs a backend that is one of: {', '.join(backends)}")
        for alias in model.aliases:
            if alias in names:
                raise ValueError(f"the alias '{alias}' in {place} is already the name of a model")
            names.add(alias)
        for fallback in model.fallbacks:
            if fallback == name or fallback not in file.models:
                raise ValueError(f"the fallback '{fallback}' in {place} must be another of the [models]")
