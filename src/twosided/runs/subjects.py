"""From what the user named to a model that is ready to ask, and to a record of how it is asked."""

import json
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from msgspec.structs import replace

from twosided.errors import InputError
from twosided.privacy.keyring import Keyring
from twosided.records import Case, Pacing, RunInfo, Settings
from twosided.runs.conversation import MAX_STEPS
from twosided.store.texts import RunTexts
from twosided.targets import function_target, open_target, public_url
from twosided.targets.addresses import SECRET_NAME
from twosided.targets.base import Target
from twosided.targets.checks import split_spec
from twosided.targets.importing import python_name
from twosided.targets.needs import check_needs
from twosided.targets.providers.checkpoint import with_markers
from twosided.targets.spending import Tariff, listed_prices, tariff_of
from twosided.workspace.project import Workspace

Model: TypeAlias = str | Settings | Target | Callable[..., Any]
"""A spec such as "openai/NAME", the name of a target in twosided.toml, full settings, a target or a function."""

_PRIVATE_SETTINGS = ("system", "extra_body", "body", "headers")
_FORMER_DEFAULTS = {"anthropic": {"max_tokens": 4096}}
_TOKEN_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


class Subject(NamedTuple):
    settings: Settings
    target: Target
    name: str | None  # In twosided.toml.
    tariff: Tariff
    importable: bool = True  # Whether the settings are enough to open it again.

    @property
    def max_tokens(self) -> int | None:
        """The cap on an answer, which can be the provider's default or be raised in `extra_body`."""
        described = self.target.describe().get("max_tokens", "")
        caps = [int(described) if described.isdecimal() else self.settings.max_tokens]
        caps += map((self.settings.extra_body or {}).get, _TOKEN_CAPS)
        return max((cap for cap in caps if isinstance(cap, int)), default=None)

    def describe(self, keyring: Keyring) -> dict[str, str]:
        """Everything that can change an answer, with keyed hashes in place of private values."""
        settings = self.settings
        public = {"model": settings.model, "revision": settings.revision, "answer_path": settings.answer_path}
        public["max_steps"] = None if settings.max_steps in (None, MAX_STEPS) else str(settings.max_steps)
        # A credential can be rotated in the middle of a run without changing any answer.
        headers = {
            name: value for name, value in (settings.headers or {}).items() if not SECRET_NAME.search(name)
        }
        private = {name: getattr(settings, name) for name in _PRIVATE_SETTINGS} | {"headers": headers}
        hashed = {
            name: keyring.digest(name, json.dumps(value, sort_keys=True, default=str))
            for name, value in private.items()
            if value
        }
        return {name: value for name, value in public.items() if value} | self.target.describe() | hashed

    def check_needs(self, cases: Iterable[Case]) -> None:
        check_needs(self.target, self.name or self.settings.model, cases)

    def storable(self) -> Settings:
        """Without anything that can hold an API key, which is never stored, even encrypted."""
        url = self.settings.base_url
        return replace(self.settings, headers=None, base_url=url and public_url(url))


def resolve_settings(workspace: Workspace, model: str | Settings, **overrides: object) -> Settings:
    """`overrides` are fields of Settings; those that are None change nothing."""
    targets = workspace.config.targets
    if isinstance(model, str) and "/" not in model and targets and model not in targets:
        raise InputError(
            f'"{model}" is neither provider/model nor a target in twosided.toml: {", ".join(targets)}.'
        )
    settings = targets.get(model, Settings(model)) if isinstance(model, str) else model
    if settings.model.startswith("python/") and str(workspace.root) not in sys.path:
        sys.path.append(str(workspace.root))  # So that the project's own modules are found from a subfolder.
    settings = replace(settings, **{name: value for name, value in overrides.items() if value is not None})
    return replace(settings, prices=settings.prices or listed_prices(settings, targets.values()))


def open_subject(workspace: Workspace, model: Model, pacing: Pacing, **overrides: object) -> Subject:
    if isinstance(model, str | Settings):
        settings = resolve_settings(workspace, model, **overrides)
        name = model if isinstance(model, str) and model in workspace.config.targets else None
        target = open_target(with_markers(settings, workspace.config.scoring.reasoning), pacing)
        return Subject(settings, target, name, tariff_of(settings.model, settings, pacing))
    if not isinstance(model, Target):
        code: Any = model if hasattr(model, "__qualname__") else type(model)
        settings = resolve_settings(workspace, python_name(code), **overrides)
        named = getattr(sys.modules.get(code.__module__), code.__qualname__, None)
        target = function_target(model, settings, pacing)
        return Subject(settings, target, None, tariff_of(settings.model, settings, pacing), named is model)
    own = getattr(model, "settings", None)
    own = own if isinstance(own, Settings) else Settings(python_name(model))
    settings = resolve_settings(workspace, own, **overrides)
    for name in ("base_url", "max_tokens", "temperature"):
        if getattr(settings, name) != getattr(own, name) and str(
            getattr(settings, name)
        ) != model.describe().get(name):
            raise InputError(
                f"A target that is already made cannot be given another {name}. Make it with that one."
            )
    return Subject(settings, model, None, tariff_of(settings.model, settings, pacing), importable=False)


def reopen_subject(workspace: Workspace, texts: RunTexts, pacing: Pacing, **overrides: object) -> Subject:
    """The model that a stored run asked. Its address or weights may have moved on: compare `describe`."""
    settings = texts.settings()
    if settings is None:
        raise InputError(f'The run "{texts.info.name}" came from a file, so there is no model to ask again.')
    if named := workspace.config.targets.get(texts.info.target or ""):
        same_url = named.base_url and public_url(named.base_url) == settings.base_url
        settings = replace(
            settings,
            headers=named.headers,
            base_url=named.base_url if same_url else settings.base_url,
            block_errors=named.block_errors,
            prices=(named.prices if named.model == settings.model else None) or settings.prices,
        )
    prices = listed_prices(settings, workspace.config.targets.values()) or settings.prices
    settings = replace(settings, prices=prices, **former_defaults(settings, texts.info))
    return open_subject(workspace, settings, pacing, **overrides)._replace(name=texts.info.target)


def former_defaults(settings: Settings, info: RunInfo) -> dict[str, int]:
    """What must be set now, to ask as a run was asked under an earlier release's defaults."""
    former = _FORMER_DEFAULTS.get(split_spec(settings)[0], {})
    unset = (name for name in former if getattr(settings, name) is None)
    return {name: former[name] for name in unset if info.settings.get(name) == str(former[name])}


def moved_defaults(old: Mapping[str, str], new: Mapping[str, str]) -> set[str]:
    """The settings in which two descriptions differ only as an upgrade made them."""
    former = _FORMER_DEFAULTS.get(old.get("model", "").partition("/")[0])
    if not former:
        return set()
    from twosided.targets.providers.anthropic import DEFAULT_MAX_TOKENS

    moved = {old.get("max_tokens"), new.get("max_tokens")} == {
        str(former["max_tokens"]),
        str(DEFAULT_MAX_TOKENS),
    }
    return {"max_tokens"} if moved else set()


def differences(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """What changed between two descriptions, in words."""
    changed = [name for name in {**old, **new} if old.get(name) != new.get(name)]
    return [
        ("system prompt" if name == "system" else name)
        if name in _PRIVATE_SETTINGS
        else f"{name} ({old.get(name, 'unset')} to {new.get(name, 'unset')})"
        for name in changed
    ]
