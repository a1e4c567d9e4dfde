"""Which of a corpus's texts to look for, and which matches amount to a leak."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby
from typing import IO, Literal, NamedTuple, TypeAlias

from msgspec import Struct

from twosided.leaks.matching import PIECE, SHORTEST, Match, Matcher
from twosided.leaks.pictures import Pictures
from twosided.leaks.unpacking import Unpacked, UnreadableError, parts_of
from twosided.privacy.folding import fold
from twosided.records import Case, Image

DISTINCTIVE = 30
"""The letters that a prompt needs to be a leak on its own. Everyday phrases have fewer."""
TOGETHER = 5
"""How many shorter prompts in one file are no longer a coincidence."""
MOST_LINES = 100

LeakKind: TypeAlias = Literal["canary", "prompt", "system", "tool", "image"]


class Location(Struct):
    """Where a leak was found."""

    path: str  # With each member of an archive after a "!". Empty for the message of a commit or a tag.
    where: Literal["file", "staged", "history"] = "file"
    commit: str | None = None  # In the history, the first that had it.


class Leak(Struct, frozen=True):
    """A case that was found where it should not be."""

    cases: tuple[str, ...]  # Several where they share the text, and none for the canary.
    kind: LeakKind  # A scripted turn and a follow-up are prompts too.
    whole: bool  # Or an excerpt.
    place: Location
    lines: tuple[int, ...]  # The first MOST_LINES.


class Unread(Struct, frozen=True):
    """A file that a scan could not read."""

    place: Location
    reason: str


class LeakReport(Struct, kw_only=True):
    """What a scan found, and what it could not read."""

    schema: int = 1
    leaks: list[Leak] = []
    coincidences: list[Leak] = []  # Short prompts, too few in their file to count as leaks.
    unread: list[Unread] = []
    too_short: list[str] = []  # The cases that were not looked for.
    cases: int
    files: int = 0
    size: int = 0  # In bytes, unpacked.

    @property
    def complete(self) -> bool:
        """Whether finding nothing means anything: everything was read, and there was a case to look for."""
        return not self.unread and len(self.too_short) < self.cases


class _Sought(NamedTuple):
    letters: bytes
    kind: LeakKind


def _long_enough(texts: Iterable[tuple[str, LeakKind]], letters: int) -> list[_Sought]:
    folded = (_Sought(fold(text), kind) for text, kind in texts if text)
    return [sought for sought in folded if len(sought.letters) >= letters]


def _own_texts(case: Case) -> Iterator[tuple[str, LeakKind]]:
    """What makes the case a test. Its checks are left out: they hold the product's own words."""
    yield from ((text, "prompt") for text in (*(turn.content for turn in case.turns), *case.follow_ups))
    for call in (call for turn in case.turns for call in turn.calls):
        yield from ((text, "tool") for text in (*call.strings(), call.result or ""))
    yield from ((tool.returns, "tool") for tool in case.tools)


def _setting(case: Case) -> Iterator[tuple[str, LeakKind]]:
    """What a case may have taken from the product."""
    yield case.system or "", "system"
    yield from ((tool.description, "tool") for tool in case.tools)


class Scanner:
    """Reads streams, and adds what it finds to `report`."""

    def __init__(
        self,
        cases: Sequence[Case],
        canaries: Collection[str] = (),
        *,
        min_letters: int = DISTINCTIVE,
        system: bool = True,
    ) -> None:
        self.report = LeakReport(cases=len(cases))
        self._min_letters = min_letters
        owners: dict[_Sought, list[str]] = defaultdict(list)
        shown: dict[Image, list[str]] = defaultdict(list)
        for case in cases:
            sought = _long_enough(_own_texts(case), SHORTEST)
            if not (sought or case.all_images):
                self.report.too_short.append(case.id)
            sought += _long_enough(_setting(case), PIECE) if system else []  # Shorter is boilerplate.
            for text in dict.fromkeys(sought):
                owners[text].append(case.id)
            for image in dict.fromkeys(case.all_images):
                shown[image].append(case.id)
        owners |= {_Sought(fold(canary.rpartition("-")[2]), "canary"): [] for canary in canaries}
        self._sought, self._owners = list(owners), list(owners.values())
        self._matcher = Matcher([sought.letters for sought in self._sought])
        self._pictures = (
            Pictures({image: len(owners) + n for n, image in enumerate(shown)}) if shown else None
        )
        self._sought += [_Sought(b"", "image")] * len(shown)
        self._owners += shown.values()

    def scan(self, stream: IO[bytes], place: Location) -> None:
        self.report.files += 1
        for members, parts in groupby(parts_of(stream), lambda part: part.members):
            inner = Location("!".join((place.path, *members)), place.where, place.commit)
            lines: dict[tuple[bool, int], set[int]] = defaultdict(set)
            for part in parts:
                for line, whole, index in self._search(self._read(part, inner)):
                    if len(seen := lines[whole, index]) < MOST_LINES:
                        seen.add(line)
            if lines:
                self._record(lines, inner)

    def _search(self, chunks: Iterable[bytes]) -> Iterator[Match]:
        images: list[tuple[int, int]] = []
        yield from self._matcher.search(self._pictures.watch(chunks, images) if self._pictures else chunks)
        yield from (Match(line, True, index) for line, index in images)

    def skip(self, place: Location, reason: str) -> None:
        self.report.unread.append(Unread(self._shown(place), reason))

    def _read(self, part: Unpacked, place: Location) -> Iterable[bytes]:
        try:
            for chunk in part.chunks:
                self.report.size += len(chunk)
                yield chunk
        except UnreadableError as error:
            self.skip(place, str(error))

    def _record(self, lines: dict[tuple[bool, int], set[int]], place: Location) -> None:
        """One file's matches. What several texts share is one leak, unless one of them is there to explain it."""
        place, groups = self._shown(place), self._matcher.groups
        own = {key: seen for key, seen in lines.items() if key[0] or len(groups[key[1]]) == 1}
        found = {index for _, index in own}
        leaks = [self._leak([index], whole, seen, place) for (whole, index), seen in own.items()]
        if shared := [key for key in lines if key not in own and found.isdisjoint(groups[key[1]])]:
            texts = sorted({text for _, group in shared for text in groups[group]})
            leaks.append(self._leak(texts, False, {line for key in shared for line in lines[key]}, place))
        short = [key for key in own if key[0] and self._is_short(self._sought[key[1]])]
        by_chance = len(short) == len(leaks) < TOGETHER
        leaks.sort(key=lambda leak: (leak.lines, leak.cases))
        (self.report.coincidences if by_chance else self.report.leaks).extend(leaks)

    def _is_short(self, sought: _Sought) -> bool:
        return sought.kind in ("prompt", "tool") and len(sought.letters) < self._min_letters

    def _leak(self, texts: Sequence[int], whole: bool, lines: set[int], place: Location) -> Leak:
        cases = tuple(dict.fromkeys(case for text in texts for case in self._owners[text]))
        kind = min(self._sought[text].kind for text in texts)
        return Leak(cases, kind, whole, place, tuple(sorted(lines)[:MOST_LINES]))

    def _shown(self, place: Location) -> Location:
        """A file can be named after the prompt that it holds."""
        names = [
            "<name withheld>" if any(self._matcher.search([name.encode("utf-8", "replace")])) else name
            for name in place.path.split("/")
        ]
        return Location("/".join(names), place.where, place.commit)
