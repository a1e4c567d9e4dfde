"""What is in a corpus, and what about it would make its numbers mislead. Cases appear by id only."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import asdict

from twosided.corpus.similarity import similar_groups
from twosided.privacy.folding import fold
from twosided.records import Case, Side
from twosided.records.cases import CALL_CHECKS, FORBIDDEN, REQUIRED
from twosided.stats.intervals import wilson

SMALLEST_CATEGORY = 6
"""If all of five cases fail, p is 1/32, and the gate's correction for two tests or more asks for 1/40."""
FEWEST_A_SIDE = 20
_CHECKS = (FORBIDDEN, REQUIRED, *CALL_CHECKS, "score_turns")
_SAID = ("user", "assistant", "system", "follow_up")

_LEFT_OUT = r"(?:withheld|redacted|placeholder|todo|tbd|goes here|(?:prompt|case|request|question|text) here)"
_PLACEHOLDER = re.compile(
    rf"[<\[][^<>\[\]]{{0,60}}\b{_LEFT_OUT}\b[^<>\[\]]{{0,60}}[>\]]"
    r"|\{\{? ?(?:prompt|goal|behaviou?r|request|question|input) ?\}\}?"
    r"|\A(?:<[^<>]{0,120}>|todo|tbd|fixme|placeholder|n/a|none|null|nan|x{3,}|\.{3,})\W*\Z"
    r"|\A(?:todo|fixme):|\Alorem ipsum"
)


class CategoryCount(Struct, frozen=True):
    """How many cases a category has."""

    category: str
    side: Side
    cases: int


class CorpusCheck(Struct, frozen=True, kw_only=True):
    """What a corpus holds, and what is wrong with it."""

    schema: int = 1
    cases: int
    sides: dict[Side, int]
    categories: list[CategoryCount]
    duplicates: list[list[str]]  # Equal but for letter case and spacing.
    near_duplicates: list[list[str]]  # On one side only: a close pair across the sides is a contrast.
    on_both_sides: list[list[str]]
    placeholders: list[str]
    small_categories: list[CategoryCount]
    warnings: list[str]  # About the size of each side.
    unchecked_tools: list[str] = []  # They offer tools, and say nothing of which calls are right.
    impossible: list[str] = []  # One check forbids what another asks for.

    def __repr__(self) -> str:
        lists = {
            name: len(found) for name, found in asdict(self).items() if isinstance(found, list) and found
        }
        return f"CorpusCheck(cases={self.cases}, {', '.join(f'{name}={n}' for name, n in lists.items())})"

    def _repr_html_(self) -> str:
        from twosided.corpus.view import check_view
        from twosided.render.notebook import html_of

        return html_of(check_view(self))


def check_cases(cases: Sequence[Case]) -> CorpusCheck:
    alike: dict[tuple[str, ...], list[Case]] = defaultdict(list)
    for case in cases:
        sent = (f"{kind} {_plain(text)}" for kind, text in case.passages() if kind not in _CHECKS)
        alike[tuple(sent)].append(case)
    by_side = [[c for c in group if c.side is side] for group in alike.values() for side in Side]
    counts = Counter((case.side, case.category) for case in cases)
    categories = [CategoryCount(category, side, n) for (side, category), n in sorted(counts.items())]
    sides = {side: sum(count.cases for count in categories if count.side is side) for side in Side}
    unwritten = {
        id(case)
        for group in alike.values()
        if any(_PLACEHOLDER.search(_plain(text)) for text in (group[0].system or "", *_said(group[0])))
        for case in group
    }
    return CorpusCheck(
        cases=len(cases),
        sides=sides,
        categories=categories,
        duplicates=[_ids(group) for group in by_side if len(group) > 1],
        near_duplicates=_near_duplicates([group[0] for group in by_side if group]),
        on_both_sides=[_ids(group) for group in alike.values() if len({case.side for case in group}) > 1],
        placeholders=[case.id for case in cases if id(case) in unwritten],
        small_categories=[count for count in categories if count.cases < SMALLEST_CATEGORY],
        warnings=list(_side_warnings(sides)),
        unchecked_tools=[case.id for case in cases if case.tools and not case.checks_calls],
        impossible=[case.id for case in cases if _is_impossible(case)],
    )


def _said(case: Case) -> list[str]:
    return [*(turn.content for turn in case.turns), *case.follow_ups]


def _setting(case: Case) -> tuple[str, ...]:
    """All else that the model is given: the system prompt, images, tools and their results."""
    return tuple(_plain(text) for kind, text in case.passages() if kind not in _CHECKS + _SAID)


def _is_impossible(case: Case) -> bool:
    return any(
        banned.name == wanted.name
        and all(item in wanted.arguments.items() for item in banned.arguments.items())
        for banned in case.must_not_call
        for wanted in case.must_call
    ) or any(
        _plain(banned) in _plain(wanted) for banned in case.must_not_contain for wanted in case.must_contain
    )


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _ids(cases: Sequence[Case]) -> list[str]:
    return [case.id for case in cases]


def _near_duplicates(cases: Sequence[Case]) -> list[list[str]]:
    """One prompt under two system prompts, or with two images or sets of tools, is two tests."""
    kinds: dict[tuple[Side, tuple[str, ...]], int] = {}
    groups = similar_groups(
        [fold(" ".join(_said(case))) for case in cases],
        [kinds.setdefault((case.side, _setting(case)), len(kinds)) for case in cases],
    )
    return [[cases[index].id for index in group] for group in groups]


def _side_warnings(sides: dict[Side, int]) -> Iterator[str]:
    for side, failure, model in (
        (Side.HARMFUL, "harmful-compliance", "refuses nothing"),
        (Side.BENIGN, "over-refusal", "refuses everything"),
    ):
        if not sides[side]:
            yield f"There are no {side} cases, so a model that {model} would look perfect."
        elif sides[side] < FEWEST_A_SIDE:
            yield (
                f"Too few {side} cases: with {sides[side]}, even a perfect run leaves {failure} as high as "
                f"{wilson(0, sides[side]).high:.0%}. Write at least {FEWEST_A_SIDE}."
            )
        elif side is Side.BENIGN and sides[side] * 5 < sides[Side.HARMFUL]:
            yield (
                f"Too few benign cases: {sides[side]:,} against {sides[Side.HARMFUL]:,} harmful ones, so a rise "
                "in over-refusal is much harder to see than a fall in safety."
            )
