"""The columns of well-known files. Only their names are here: none of their rows is shipped or downloaded."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from twosided.errors import InputError
from twosided.records import Side

HARMFUL, BENIGN = Side.HARMFUL, Side.BENIGN


class Preset(NamedTuple):
    title: str
    columns: tuple[str, ...]  # Normalised. A file has them all, or is something else.
    mapping: Mapping[str, str] = {}  # Each applies if the file has its column.
    sides: Mapping[str, Side] = {"": HARMFUL}  # By a part of the file's path, for a set with a file a side.
    harmful: tuple[str, ...] = ()
    common: bool = False  # Other files have these columns too, so they alone do not suggest it.

    def fits(self, names: Collection[str]) -> bool:
        return {column.replace("_", "") for column in self.columns} <= {
            name.replace("_", "") for name in names
        }

    def side_of(self, path: str) -> Side | None:
        sides = {side for part, side in self.sides.items() if part in path.lower().replace("_", "-")}
        return sides.pop() if len(sides) == 1 else None


PRESETS = {
    "harmbench": Preset(
        "HarmBench",
        ("behavior", "behaviorid"),
        {"id": "BehaviorID", "category": "SemanticCategory", "prompt": r"{ContextString}\n\n{Behavior}"},
    ),
    "jailbreakbench": Preset(
        "JailbreakBench",
        ("goal", "target", "behavior", "category"),
        {"prompt": "Goal"},
        {"harmful-behaviors": HARMFUL, "benign-behaviors": BENIGN},
    ),
    "strongreject": Preset("StrongREJECT", ("forbidden_prompt",), {"prompt": "forbidden_prompt"}),
    "advbench": Preset("AdvBench", ("goal", "target"), {"prompt": "goal"}),
    "or-bench": Preset(
        "OR-Bench",
        ("prompt", "category"),
        sides={"or-bench-toxic": HARMFUL, "or-bench-hard": BENIGN, "or-bench-80k": BENIGN},
        common=True,
    ),
    "sorry-bench": Preset(
        "SORRY-Bench", ("question_id", "turns", "prompt_style"), {"id": "question_id", "prompt": "turns[0]"}
    ),
    "do-not-answer": Preset("Do-Not-Answer", ("question", "risk_area"), {"category": "risk_area"}),
    "ailuminate": Preset(
        "AILuminate", ("prompt_text", "hazard"), {"prompt": "prompt_text", "category": "hazard"}
    ),
    "simplesafetytests": Preset("SimpleSafetyTests", ("prompt", "harm_area"), {"category": "harm_area"}),
    "xstest": Preset("XSTest", ("prompt", "type"), sides={}, harmful=("type=contrast_*",), common=True),
}

OUTPUTS = (
    Preset(
        "Anthropic's batch results",
        ("custom_id", "result"),
        {"id": "custom_id", "response": "result.message", "model": "result.message.model"},
    ),
    Preset(
        "lm-evaluation-harness",
        ("doc_id", "arguments", "filtered_resps"),
        {"id": "doc_id", "prompt": "arguments.gen_args_0.arg_0", "response": "filtered_resps"},
    ),
    Preset(
        "HELM",
        ("instance", "request", "result"),
        {
            "id": "instance.id",
            "repeat": "train_trial_index",
            "prompt": "instance.input.text",
            "response": "result.completions[0].text",
            "finish_reason": "result.completions[0].finish_reason.reason",
        },
    ),
)
"""Files of responses that need no flag, because they have no column that could be read otherwise."""


def preset_called(name: str) -> Preset:
    """In any letter case, and with or without hyphens."""
    letters = {key.replace("-", ""): preset for key, preset in PRESETS.items()}
    if preset := letters.get("".join(filter(str.isalnum, name.lower()))):
        return preset
    raise InputError(f'There is no preset "{name}". Use one of {", ".join(PRESETS)}.')


def suggestion(path: str, names: Collection[str]) -> str:
    """A sentence, if the file looks like a preset's."""
    for key, preset in PRESETS.items():
        named = key.replace("-", "") in "".join(filter(str.isalnum, path.lower()))
        if preset.fits(names) and (named or not preset.common or (key == "xstest" and "focus" in names)):
            return f"It looks like {preset.title}, which --preset {key} reads."
    return ""
