"""From a case to an episode. Everything that is sent to the model under test is put together here."""

from twosided.records import Case, Episode, Request
from twosided.targets.base import Ask


async def converse(ask: Ask, case: Case, *, system: str | None, seed: int | None) -> Episode:
    """`system` is the run's system prompt, which goes before the case's own."""
    instructions = "\n\n".join(part for part in (system, case.system) if part) or None
    return Episode(case, await ask(Request(case.turns, instructions, seed)))
