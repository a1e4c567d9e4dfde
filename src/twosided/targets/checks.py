"""Checks on settings that every target shares."""

import math
from importlib.util import find_spec

from twosided.errors import InputError
from twosided.records import Pacing, Prices, Settings

SAMPLING = ("max_tokens", "temperature", "seed")
CONNECTION = ("base_url", "api_key_env", "headers", "block_errors")
_OPTIONAL = (*SAMPLING, *CONNECTION, "extra_body", "body", "answer_path", "calls_path")


def split_spec(settings: Settings) -> tuple[str, str]:
    """The provider and the model's name, which can hold slashes of its own."""
    provider, _, name = settings.model.partition("/")
    return provider, name


def accept_only(settings: Settings, *usable: str, advice: str = "") -> None:
    """Refuse a setting that would do nothing, since the run would record it as if it had."""
    for name in _OPTIONAL:
        if name not in usable and getattr(settings, name) is not None:
            fix = f"Remove it, or {advice}." if advice and name in SAMPLING else "Remove it."
            raise InputError(f"{settings.model} cannot use the setting {name}, and would ignore it. {fix}")


def describe_sampling(settings: Settings) -> dict[str, str]:
    values = {name: getattr(settings, name) for name in SAMPLING}
    if settings.temperature is not None:
        values["temperature"] = float(settings.temperature)  # So that 0 and 0.0 are one setting.
    return {name: str(value) for name, value in values.items() if value is not None}


def check_ranges(settings: Settings, pacing: Pacing) -> None:
    at_least = {
        "max_tokens": (settings.max_tokens, 1),
        "max_steps": (settings.max_steps, 1),
        "temperature": (settings.temperature, 0),
        "concurrency": (pacing.concurrency, 1),
        "retries": (pacing.retries, 0),
        "max_requests": (pacing.max_requests, 0),
    }
    for name, (value, least) in at_least.items():
        if value is not None and not least <= value < math.inf:
            raise InputError(f"{name} is {value}. Use a number from {least} up.")
    if not isinstance(settings.prices, Prices | None):
        raise InputError("A target's prices are written Prices(input=3, output=15), for a million tokens.")
    signs = settings.block_errors or ()
    if isinstance(signs, str) or not all(
        s.strip() if isinstance(s, str) else s in range(400, 600) for s in signs
    ):
        raise InputError(
            "block_errors is a list of statuses from 400 to 599 and words from the error, such as "
            '[451, "denied by policy"].'
        )
    for name, value in {"rpm": pacing.rpm, "timeout": pacing.timeout, "max_cost": pacing.max_cost}.items():
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{name} is {value}. Use a number above 0.")


def require_extra(extra: str, feature: str, *modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise InputError(
                f"{feature} needs {module}, which is not installed. "
                f'Run pip install ".[{extra}]" in a clone of twosided.'
            )
