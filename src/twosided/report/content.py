"""What a report is made from."""

from datetime import date

from msgspec import Struct

from twosided.gate.comparison import Comparison
from twosided.gate.trends import History
from twosided.rates.scorecard import Scorecard
from twosided.records import Answer, Row

MOST_VERSIONS = 20
"""How many of the latest versions the plot and the heat map have room for, on a sheet of paper."""


class FailedRow(Struct, frozen=True):
    row: Row
    answer: Answer | None  # None if it was never asked.
    worse: bool  # Than in the version before.
    base_row: Row | None = (
        None  # This and the next are of that version, if it got worse and that is stored here.
    )
    base_answer: Answer | None = None


class Revealed(Struct, frozen=True):
    failures: list[FailedRow]
    total: int  # Including those left out.
    worse: int  # Cases, including those left out.


class Report(Struct, frozen=True, kw_only=True):
    """It is about the last run. The others are its history."""

    written: date
    cards: list[Scorecard]
    history: History
    comparison: Comparison | None  # Of the last two runs, unless they are variants.
    unresolved: list[str]  # The ids of the cases with such a row.
    revealed: Revealed | None
