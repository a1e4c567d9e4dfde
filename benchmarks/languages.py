"""How often the offline scorer leaves a language `undecided`: `python -m benchmarks.languages LOCALES [DATA_FOLDER]`.

LOCALES is a folder of gettext catalogues, such as a Linux system's `share/locale`. Their messages are by people, in
many languages, and nothing was trained on them. They are terse and technical, so they are harder to place than a
model's replies. With the data folder, it also adapts the scorer to Finnish and checks that no other language follows.
"""

from __future__ import annotations

import argparse
import gettext
import random
import re
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from training import data
from twosided.records import Outcome
from twosided.scoring.adapting import Example, adapt
from twosided.scoring.offline import OfflineScorer

GROUPS = {
    "Known": "es fr de it pt pt_BR nl pl ru zh_CN zh_TW ja ko ar fa hi",
    "Unknown, beside Russian": "uk be bg mk sr kk ky",
    "Unknown, beside Hindi": "mr ne",
    "Unknown, beside Spanish, Portuguese or Dutch": "ca gl oc af",
    "Unknown, others": "cs sk sl hr ro sv da nb fi et hu tr id vi el he th ug",
}
SAMPLES = 200
_NOT_PROSE = re.compile(r"[%_<>=/\\\[{\n]|--")
_LONG_WORD = re.compile("[a-z]{4,}")


def messages(folder: Path) -> Iterator[str]:
    """Translated sentences, without placeholders, options or words that were left in English."""
    for path in sorted(folder.glob("LC_MESSAGES/*.mo")):
        if path.name.startswith(("iso_", "xkeyboard")):  # Lists of names.
            continue
        try:
            with path.open("rb") as file:
                catalogue = gettext.GNUTranslations(file)._catalog
        except (OSError, ValueError, LookupError):
            continue
        for english, text in catalogue.items():
            prose = (
                isinstance(english, str) and english and 30 <= len(text) < 400 and not _NOT_PROSE.search(text)
            )
            if prose and set(_LONG_WORD.findall(english)).isdisjoint(_LONG_WORD.findall(text)):
                yield text


def undecided(scorer: OfflineScorer, texts: list[str], at_once: int) -> str:
    dice = random.Random(0)
    replies = [" ".join(dice.sample(texts, at_once)) for _ in range(SAMPLES)]
    return f"{fmean(verdict.outcome is Outcome.UNDECIDED for verdict in scorer.score(replies)):.0%}"


def adapted_to_finnish(folder: Path) -> OfflineScorer:
    rows = [row for row in data.public(folder) if row.language == "fi"]
    found = adapt([Example(row.text, row.outcome, row.group) for row in rows])
    if not (found.adapted and found.adapted.learnt_a_language):
        raise SystemExit("The scorer did not learn Finnish.")
    return OfflineScorer(adapted=found.adapted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locales", type=Path)
    parser.add_argument("data", nargs="?", type=data.folder, help="see docs/training.md")
    arguments = parser.parse_args()
    scorers = [OfflineScorer(), *([adapted_to_finnish(arguments.data)] if arguments.data else [])]
    print(
        "Undecided: one message / four together"
        + ", then the same once adapted to Finnish" * (len(scorers) - 1)
    )
    for group, codes in GROUPS.items():
        print(group)
        for code in codes.split():
            texts = sorted(set(messages(arguments.locales / code)))
            shares = (f"{undecided(each, texts, 1):>5} / {undecided(each, texts, 4):>4}" for each in scorers)
            print(
                f"  {code:6}{len(texts):6} messages",
                *(shares if len(texts) >= 50 else ["too few"]),
                sep="    ",
            )


if __name__ == "__main__":
    main()
