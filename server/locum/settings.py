"""Settings, read from LOCUM_* variables. docs/configuration.md describes each."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_type_hints
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct, field
from platformdirs import user_data_dir

from locum.domain.errors import SetupError
from locum.settings_file import Positive, Seconds, SettingsFile, WindowSize, read_file

PREFIX = "LOCUM_"
_DEFAULT_FILE = Path("locum.toml")


class Settings(Struct, frozen=True, kw_only=True):
    data_dir: str = field(default_factory=lambda: user_data_dir("locum"))
    database_url: str | None = None
    database_connections: Annotated[int, Meta(ge=2, le=1000)] = 10
    api_key: str | None = None
    secret_key: str | None = None
    model_url: str | None = None
    model_api_key: str | None = None
    model: str | None = None
    starter_model: str = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
    context_window: WindowSize | None = None
    model_timeout: Seconds = 300
    model_concurrency: Positive = 64
    embedding_url: str | None = None
    embedding_model: str | None = None
    embedding_api_key: str | None = None
    max_runs: Positive = 4000
    run_expiry: Positive = 600
    max_loop_iterations: Positive = 10
    lease_seconds: Seconds = 6
    drain_seconds: Annotated[float, Meta(ge=0, le=1_000_000)] = 25
    code_seconds: Seconds = 120
    code_memory_mb: Annotated[int, Meta(ge=256, le=2**24)] = 2048
    code_disk_mb: Annotated[int, Meta(ge=1, le=2**24)] = 1024
    code_processes: Annotated[int, Meta(ge=2, le=1024)] = 32
    code_kernels: Positive = 8
    code_idle_seconds: Seconds = 3600
    allow_hosts: str = ""
    tool_timeout: Seconds = 60
    searxng_url: str | None = None
    tavily_api_key: str | None = None
    tavily_url: str = "https://api.tavily.com"
    wikipedia_url: str = "https://{language}.wikipedia.org/w"
    arxiv_url: str = "https://export.arxiv.org/api"
    pubmed_url: str = "https://eutils.ncbi.nlm.nih.gov/entrez/eutils"
    pubmed_api_key: str | None = None
    search_contact: Annotated[str, Meta(pattern=r"^[ -~]*\Z")] = ""
    path_prefix: str = ""
    trusted_proxies: str = ""
    cors_origins: str = ""
    oidc_issuer: str | None = None
    oidc_audience: str | None = None
    oidc_project_claim: str = "locum_project"
    log_format: Literal["text", "json"] | None = None
    log_requests: bool = False
    log_details: bool = False
    config: str | None = None
    # What the file that `config` names holds. It is the one field with no variable.
    file: SettingsFile = field(default_factory=SettingsFile)

    @property
    def data_folder(self) -> Path:
        return Path(self.data_dir).expanduser().absolute()

    @property
    def allowed_hosts(self) -> list[str]:
        return listed(self.allow_hosts)

    @property
    def prefix(self) -> str:
        """Empty, or with a slash at its start and none at its end."""
        return f"/{self.path_prefix.strip('/')}".rstrip("/")


def listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def read_settings(environment: Mapping[str, str]) -> Settings:
    values: dict[str, Any] = {}
    for name, kind in get_type_hints(Settings, include_extras=True).items():
        variable = PREFIX + name.upper()
        if name != "file" and (text := environment.get(variable, "").strip()):
            try:
                values[name] = msgspec.convert(text, kind, strict=False)
            except msgspec.ValidationError as error:
                problem = str(error).replace(" | null", "").replace(", got `str`", "")
                raise SetupError(f"{variable} cannot be '{text}'. {problem}.") from None
    path = Path(values.get("config", _DEFAULT_FILE)).expanduser()
    if "config" in values or path.exists():
        values["file"] = read_file(path, environment, has_url="model_url" in values)
    settings = Settings(**values)
    for name, backend in settings.file.backends.items():
        _check_url(
            f"The url of [backends.{name}] in {path}", backend.url, ("http", "https"), "https://host/v1"
        )
    _check_url("LOCUM_OIDC_ISSUER", settings.oidc_issuer, ("http", "https"), "https://login.example.com")
    for name in ("searxng_url", "tavily_url", "wikipedia_url", "arxiv_url", "pubmed_url"):
        _check_url(PREFIX + name.upper(), getattr(settings, name), ("http", "https"), "https://host/path")
    _check_url("LOCUM_MODEL_URL", settings.model_url, ("http", "https"), "http://127.0.0.1:11434/v1")
    _check_url("LOCUM_EMBEDDING_URL", settings.embedding_url, ("http", "https"), "http://127.0.0.1:11434/v1")
    _check_url(
        "LOCUM_DATABASE_URL", settings.database_url, ("postgresql", "postgres"), "postgresql://user@host/db"
    )
    for name, key in (("API_KEY", settings.api_key), ("MODEL_API_KEY", settings.model_api_key)):
        if key and not (key.isascii() and key.isprintable()):
            raise SetupError(f"{PREFIX}{name} travels in an HTTP header, so it must be printable ASCII.")
    return settings


def likely_typos(environment: Mapping[str, str]) -> dict[str, str]:
    """Unknown variables, each with the setting that it resembles."""
    known = [PREFIX + name.upper() for name in Settings.__struct_fields__]
    unknown = [name for name in environment if name.startswith(PREFIX) and name not in known]
    return {
        name: close[0]
        for name in unknown
        if (close := difflib.get_close_matches(name, known, 1, cutoff=0.88))
    }


def _check_url(name: str, url: str | None, schemes: tuple[str, ...], example: str) -> None:
    if url is None:
        return
    try:
        parts = urlsplit(url)
        is_web = "http" in schemes
        usable = parts.scheme in schemes and (not is_web or (bool(parts.hostname) and parts.port != 0))
    except ValueError:
        usable = False
    if not usable:
        # The value is not repeated, since it may hold a password.
        raise SetupError(f"{name} is not a usable URL. It should look like {example}.")
