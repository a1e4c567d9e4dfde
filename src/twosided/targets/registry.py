"""From `provider/model` to a target."""

from collections.abc import Callable
from difflib import get_close_matches
from importlib import import_module
from typing import TypeAlias, cast

from twosided.errors import InputError
from twosided.records import Pacing, Settings
from twosided.targets.base import Target
from twosided.targets.checks import check_ranges, split_spec

ENTRY_POINTS = "twosided.targets"

Factory: TypeAlias = Callable[[Settings, Pacing], Target]

MODULES = {
    "anthropic": "anthropic",
    "azure": "chat",
    "gemini": "gemini",
    "hf": "checkpoint",
    "http": "application",
    "litellm": "litellm",
    "llamacpp": "chat",
    "ollama": "chat",
    "openai": "chat",
    "openai-responses": "responses",
    "openrouter": "chat",
    "python": "function",
    "vllm": "chat",
}
"""For each provider, the module whose `create` is its factory."""

_OTHER_NAMES = {"google": "gemini", "huggingface": "hf", "bedrock": "litellm", "vertex": "litellm"}


def open_provider(settings: Settings, pacing: Pacing) -> Target:
    """The target that the settings name, on this machine. Raises InputError if they cannot work, and sends nothing."""
    check_ranges(settings, pacing)
    provider, name = split_spec(settings)
    if provider.endswith(":"):
        raise InputError("The model is a URL. Write --model openai/NAME --base-url URL.")
    if not provider or not name.strip():
        raise InputError(
            f'The model "{settings.model}" is not written as provider/model, such as openai/gpt-5.4-mini, '
            "hf/FOLDER or python/module:function."
        )
    return _factory(provider)(settings, pacing)


def _factory(provider: str) -> Factory:
    if provider in MODULES:
        return cast(Factory, import_module(f"twosided.targets.providers.{MODULES[provider]}").create)

    from importlib.metadata import entry_points

    plugins = entry_points(group=ENTRY_POINTS)
    if provider not in plugins.names:
        raise InputError(_unknown(provider, sorted({*MODULES, *plugins.names})))
    try:
        return cast(Factory, plugins[provider].load())
    except Exception as error:
        raise InputError(
            f'The plug-in for "{provider}/" ({plugins[provider].value}) failed to load with '
            f"{type(error).__name__}. Reinstall its package."
        ) from error


def _unknown(provider: str, known: list[str]) -> str:
    near = get_close_matches(provider.lower(), [*known, *_OTHER_NAMES], n=1)
    guess = f' Did you mean "{_OTHER_NAMES.get(near[0], near[0])}"?' if near else ""
    return f'Unknown provider "{provider}".{guess} The providers are {", ".join(known)}.'
