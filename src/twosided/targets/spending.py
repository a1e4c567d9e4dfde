"""Counting the tokens of every reply, and stopping at a cap on their cost."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from twosided.errors import HaltError, InputError
from twosided.records import Pacing, Prices, Reply, Request, Settings, Spend, Stop
from twosided.records.spending import total_cost
from twosided.targets.base import Ask
from twosided.targets.checks import split_spec


class Tariff(NamedTuple):
    model: str
    prices: Prices | None = None
    cap: float | None = None  # On the cost of the whole run.

    def cost(self, input_tokens: float, output_tokens: float, *, batch: bool = False) -> float | None:
        return self.prices.of(input_tokens, output_tokens, batch=batch) if self.prices else None


def tariff_of(name: str, settings: Settings, pacing: Pacing) -> Tariff:
    """Only a checkpoint is known to be free: a function, or a server on this machine, can call a paid API."""
    if pacing.max_cost is not None and settings.prices is None and split_spec(settings)[0] != "hf":
        raise InputError(
            f"--max-cost needs the prices of {name}. In twosided.toml, give it a [targets.NAME] table with its model, "
            "any base_url, and a line such as prices = { input = 3, output = 15 } for a million tokens. "
            "Use 0 for a free one."
        )
    return Tariff(name, settings.prices, pacing.max_cost)


def listed_prices(settings: Settings, targets: Iterable[Settings]) -> Prices | None:
    """Those of the named targets with this model and address, if they agree."""

    def place(one: Settings) -> tuple[str, str]:
        return one.model, (one.base_url or "").rstrip("/")

    found = {one.prices for one in targets if one.prices and place(one) == place(settings)}
    return found.pop() if len(found) == 1 else None


class Ledger:
    """A run's spending so far. A line's cost is that of all its tokens at the latest prices."""

    def __init__(self, spent: Iterable[Spend] = ()) -> None:
        self._lines = {(line.role, line.model, line.batch): line for line in spent}

    @property
    def spent(self) -> tuple[Spend, ...]:
        """Without the lines that say nothing, such as that of a function with no tokens and no prices."""
        lines = self._lines.values()
        return tuple(one for one in lines if one.input_tokens or one.output_tokens or one.cost is not None)

    @property
    def cost(self) -> float:
        return total_cost(self._lines.values())

    def price(self, role: str, tariff: Tariff) -> None:
        """Prices may have been added or corrected since the run began."""
        for key, line in self._lines.items():
            if tariff.prices and key[:2] == (role, tariff.model):
                cost = tariff.cost(line.input_tokens, line.output_tokens, batch=line.batch)
                self._lines[key] = replace(line, cost=cost)

    def add(self, role: str, tariff: Tariff, reply: Reply, *, batch: bool = False) -> None:
        read, written = reply.tokens
        counted = bool(read or written)
        if not counted and reply.stop in (Stop.ERROR, Stop.FILTER):
            return
        key = role, tariff.model, batch
        line = self._lines.get(key) or Spend(*key)
        read, written = line.input_tokens + read, line.output_tokens + written
        cost = tariff.cost(read, written, batch=batch)
        self._lines[key] = Spend(*key, line.requests + 1, read, written, cost, line.uncounted + (not counted))

    def counting(self, ask: Ask, role: str, tariff: Tariff) -> Ask:
        self.price(role, tariff)

        async def counted(request: Request) -> Reply:
            reply = await ask(request)
            self.add(role, tariff, reply)
            return reply

        return counted

    def check(self, tariff: Tariff) -> None:
        """Call it before starting anything that this model charges for."""
        if tariff.cap is None or not tariff.cost(1e6, 1e6):
            return
        if any(line.uncounted for line in self._lines.values() if line.model == tariff.model):
            raise HaltError(
                f"{tariff.model} does not report its tokens, so --max-cost cannot hold. Use --max-requests instead."
            )
        if self.cost >= tariff.cap:
            raise HaltError(
                f"The run has cost {round(self.cost, 4):,}, and its cap is {tariff.cap:,}. Raise --max-cost to go on."
            )
