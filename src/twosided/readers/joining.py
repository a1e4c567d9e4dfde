"""Finding the case of a corpus that a response answers."""

from collections import defaultdict
from collections.abc import Sequence

from twosided.readers.problems import RowError
from twosided.records import Case


class CorpusIndex:
    def __init__(self, cases: Sequence[Case]) -> None:
        self._cases = cases
        self._by_id = {case.id: case for case in cases if case.id}
        self._by_prompt: dict[str, list[Case]] = defaultdict(list)
        for case in cases:
            self._by_prompt[_last_turn(case)].append(case)
        self._answered: set[int] = set()

    def find(self, row: Case) -> Case:
        """By id, else by prompt. An id counts only if the prompts agree: two tools' row numbers may not."""
        prompt = _last_turn(row)
        named = self._by_id.get(row.id)
        found = self._by_prompt.get(prompt, []) if prompt else []
        if named is not None and not found and (not prompt or _last_turn(named) in prompt):
            found = [named]  # A harness may have wrapped the prompt in a template.
        elif named is not None and named in found:
            found = [named]
        elif len(found) > 1:
            found = [case for case in found if (case.turns, case.system) == (row.turns, row.system)] or found
        if len(found) > 1:
            raise RowError(f"{len(found)} cases of the corpus have this prompt. Give the row its case's id.")
        if not found:
            raise RowError(
                "the corpus has no case with this id or prompt. Is it the corpus that was asked?"
                if named is None
                else "the corpus has another prompt under this id. To join by id alone, pass --map prompt=."
            )
        self._answered.add(id(found[0]))
        return found[0]

    @property
    def unanswered(self) -> int:
        return len(self._cases) - len(self._answered)


def _last_turn(case: Case) -> str:
    return case.turns[-1].content.replace("\r\n", "\n").strip() if case.turns else ""
