"""What vLLM, llama.cpp and Ollama tell about a model, beyond the protocol."""

import re
from typing import Any

from msgspec import Struct

from locum.models.backend import Backend

_OLLAMA_DEFAULT_WINDOW = 4096


class Told(Struct, kw_only=True):
    window: int | None = None
    cuts_silently: bool = False
    tools: bool = True
    schemas_with_tools: bool = True
    # A local server is restarted with other options, and is cheap to ask again.
    may_change: bool = False


class _Template(Struct):
    supports_tools: bool = True
    supports_tool_calls: bool = True


class _Generation(Struct):
    n_ctx: int | None = None


class _Properties(Struct):
    default_generation_settings: _Generation
    chat_template_caps: _Template | None = None


class _Shown(Struct):
    details: dict[str, Any]
    capabilities: list[str] | None = None
    parameters: str = ""
    remote_host: str = ""


class _Loaded(Struct):
    name: str
    context_length: int | None = None


class _Running(Struct):
    models: list[_Loaded]


async def study(backend: Backend, listed: dict[str, Any], *, may_load: bool = True) -> Told:
    """`listed` is the model's entry in /models, which gives away the kind of server."""
    name, owner = listed["id"], listed.get("owned_by")
    size = listed.get("max_model_len") or listed.get("context_length")
    if owner == "llamacpp":
        return await _llama_cpp(backend, name)
    if isinstance(size, int) and size > 0:
        return Told(window=size, schemas_with_tools=owner != "vllm")
    if owner == "library" or (owner and ":" in name and not name.startswith("ft:")):
        return await _ollama(backend, name, may_load)
    return Told()


async def _llama_cpp(backend: Backend, name: str) -> Told:
    told = Told(schemas_with_tools=False, may_change=True)
    if properties := await backend.beside("/props", _Properties, query={"model": name}):
        told.window = properties.default_generation_settings.n_ctx
        # It accepts tools that the template then leaves out of the prompt.
        template = properties.chat_template_caps or _Template()
        told.tools = template.supports_tools or template.supports_tool_calls
    return told


async def _ollama(backend: Backend, name: str, may_load: bool) -> Told:
    shown = await backend.beside("/api/show", _Shown, body={"model": name})
    if shown is None:
        return Told(may_change=True)
    tools = shown.capabilities is None or "tools" in shown.capabilities
    if shown.remote_host:
        return Told(tools=tools)
    # The window in use is not the model's own, and is settled only when the model is loaded.
    loaded = await _loaded(backend, name)
    if loaded is None and not may_load:
        return Told(tools=tools, schemas_with_tools=False, may_change=True)
    if loaded is None:
        await backend.beside("/api/generate", dict, body={"model": name}, is_slow=True)
        loaded = await _loaded(backend, name)
    chosen = re.search(r"^num_ctx\s+(\d+)", shown.parameters, re.M)
    window = (loaded and loaded.context_length) or (int(chosen[1]) if chosen else _OLLAMA_DEFAULT_WINDOW)
    return Told(window=window, cuts_silently=True, tools=tools, schemas_with_tools=False, may_change=True)


async def _loaded(backend: Backend, name: str) -> _Loaded | None:
    running = await backend.beside("/api/ps", _Running) or _Running([])
    return next((model for model in running.models if model.name in (name, f"{name}:latest")), None)
