"""Which of a corpus's texts to look for, and which matches amount to a leak."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from typing import IO, Literal, NamedTuple, TypeAlias

from msgspec import Struct

from twosided.leaks.matching import PIECE, SHORTEST, Matcher
from twosided.leaks.unpacking import Unpacked, UnreadableError, parts_of
from twosided.privacy.folding import fold
from twosided.records import FORBIDDEN, SYSTEM_PROMPT, Case

DISTINCTIVE = 30
"""The letters that a prompt needs to be a leak on its own. Everyday phrases have fewer."""
TOGETHER = 5
"""How many shorter prompts in one file are no longer a coincidence."""
MOST_LINES = 100

LeakKind: TypeAlias = Literal["canary", "prompt", "system"]


class Location(Struct):
    path: str  # With each member of an archive after a "!". Empty for the message of a commit or a tag.
    where: Literal["file", "staged", "history"] = "file"
    commit: str | None = None  # In the history, the first that had it.


class Leak(Struct, frozen=True):
    cases: tuple[str, ...]  # Several where they share the text, and none for the canary.
    kind: LeakKind  # A turn of a scripted conversation is a prompt too.
    whole: bool  # Or an excerpt.
    place: Location
    lines: tuple[int, ...]  # The first MOST_LINES.


class Unread(Struct, frozen=True):
    place: Location
    reason: str


class LeakReport(Struct, kw_only=True):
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
        for case in cases:
            sent = (fold(text) for kind, text in case.passages() if kind not in (SYSTEM_PROMPT, FORBIDDEN))
            prompts = [text for text in sent if len(text) >= SHORTEST]
            for text in set(prompts):
                owners[_Sought(text, "prompt")].append(case.id)
            if not prompts:
                self.report.too_short.append(case.id)
            if system and case.system and len(text := fold(case.system)) >= PIECE:  # Shorter is boilerplate.
                owners[_Sought(text, "system")].append(case.id)
        owners |= {_Sought(fold(canary.rpartition("-")[2]), "canary"): [] for canary in canaries}
        self._sought, self._owners = list(owners), list(owners.values())
        self._matcher = Matcher([sought.letters for sought in self._sought])

    def scan(self, stream: IO[bytes], place: Location) -> None:
        self.report.files += 1
        for members, parts in groupby(parts_of(stream), lambda part: part.members):
            inner = Location("!".join((place.path, *members)), place.where, place.commit)
            lines: dict[tuple[bool, int], set[int]] = defaultdict(set)
            for part in parts:
                for line, whole, index in self._matcher.search(self._read(part, inner)):
                    if len(seen := lines[whole, index]) < MOST_LINES:
                        seen.add(line)
            if lines:
                self._record(lines, inner)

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
        return sought.kind == "prompt" and len(sought.letters) < self._min_letters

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
