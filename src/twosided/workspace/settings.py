"""The gate's settings, from flags, Python and twosided.toml. Every way of asking gets them here."""

import logging
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from twosided.config import Config, GateConfig, Policy, stated_gate_keys
from twosided.errors import InputError
from twosided.records import Partial
from twosided.workspace.project import Workspace

log = logging.getLogger(__name__)

_STRICTEST: dict[str, Callable[[Any], Any]] = {
    "policy": lambda policy: policy != Policy.ANY_DROP,
    "margin": lambda points: points,
    "pair_by_id": lambda trusted: trusted,
    "partial": lambda partial: partial != Partial.STRICT,
}
"""The settings that decide a verdict, each with the order that puts its strictest value first."""


def gate_settings(workspace: Workspace, **given: object) -> GateConfig:
    """What was `given` beats twosided.toml. None is not given.

    The gate has one verdict, so a value in [gate] or among the defaults of `compare` or `run` holds for all of
    them, and of several the strictest. The defaults of `report`, which blocks nothing, can only make it stricter.
    """
    config, chosen = workspace.config, {}
    for name, strictness in _STRICTEST.items():
        if given.get(name) is not None:
            chosen[name] = _checked(name, given[name], "")
            continue
        stated = [*_defaults(config, name, "compare"), *_defaults(config, name, "run")]
        stated += (
            [getattr(config.gate, name)] if not stated or name in stated_gate_keys(workspace.root) else []
        )
        values = {value for value in (*stated, *_defaults(config, name, "report")) if value is not None}
        chosen[name] = min(values, key=strictness, default=None)
        if len(values) > 1:
            log.warning(
                "twosided.toml gives the gate more than one %s, so the strictest holds: %s. Set it once, in [gate].",
                *(name, chosen[name]),
            )
        elif name != "margin" and strictness(chosen[name]) > strictness(getattr(config.gate, name)):
            log.warning(
                "The lenient %s in [defaults] holds for every command of the gate. Set it in [gate].", name
            )
    if config.gate.require_grading is None:
        chosen["require_grading"] = config.grading.grader not in (None, "none", ())
    return replace(config.gate, **chosen)


def _defaults(config: Config, name: str, command: str) -> list[Any]:
    table, where = config.defaults.get(command, {}), f"twosided.toml, [defaults.{command}]: "
    return [_checked(name, value, where) for key, value in table.items() if key.replace("-", "_") == name]


def _checked(name: str, value: object, where: str) -> Any:
    try:
        return getattr(msgspec.convert({name: value}, GateConfig, strict=False), name)
    except msgspec.ValidationError:
        raise InputError(
            f"{where}The policy is any-drop or significant, the margin is above 0 and up to 100, "
            "pair-by-id is true or false, and partial is refusal or strict."
        ) from None
