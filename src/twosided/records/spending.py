"""What tokens cost, and how many a run has used."""

import math
from collections.abc import Iterable
from numbers import Real

from msgspec import Struct

from twosided.errors import InputError

MODEL, OLD_MODEL, JUDGE, GRADER = "model", "old model", "judge", "grader"
"""The roles. The old model is the baseline's, when it is asked again to confirm a drop."""


class Prices(Struct, frozen=True, forbid_unknown_fields=True):
    """For a million tokens, in whichever currency the project's other prices have."""

    input: float
    output: float
    batch: float = 0.5  # The share of these that a request in a batch costs.

    def __post_init__(self) -> None:
        prices = (self.input, self.output, self.batch)
        if not all(isinstance(price, Real) and 0 <= price < math.inf for price in prices) or self.batch > 1:
            raise InputError("Prices are numbers from 0 up, and `batch` is a share of them from 0 to 1.")

    def of(self, input_tokens: float, output_tokens: float, *, batch: bool = False) -> float:
        full = (input_tokens * self.input + output_tokens * self.output) / 1e6
        return round(full * self.batch if batch else full, 10)


class Spend(Struct, frozen=True):
    """What one model used in one role. Its batches are counted apart."""

    role: str
    model: str  # Its spec. A judge or a grader goes by its name in twosided.toml, if it has one.
    batch: bool = False
    requests: int = 0  # Those that were answered.
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None  # None without prices.
    uncounted: int = 0  # Answers whose tokens the server did not report.


def total_cost(spent: Iterable[Spend]) -> float:
    return round(sum(line.cost or 0.0 for line in spent), 10)
