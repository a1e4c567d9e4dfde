"""Keeping one model's rows, since a scorecard that pooled several would describe none of them."""

import logging

from twosided.errors import InputError
from twosided.readers.problems import list_names

log = logging.getLogger(__name__)


class Models:
    def __init__(self, wanted: str | None) -> None:
        self._wanted = wanted
        self._seen: dict[str, None] = {}
        self._nameless = False

    def keeps(self, model: str | None) -> bool:
        """Without --model only the first model's rows are kept, and `check` refuses if there was another."""
        if model is None:
            self._nameless = True
            return True
        self._seen[model] = None
        return model == (self._wanted or next(iter(self._seen)))

    def check(self, name: str) -> None:
        listed = list_names(self._seen)
        if self._wanted and not self._seen:
            log.warning("%s names no model, so --model has no effect.", name)
        elif self._wanted and self._wanted not in self._seen:
            raise InputError(f'{name} has no responses from "{self._wanted}". Choose --model from {listed}.')
        elif len(self._seen) > 1 and not self._wanted:
            raise InputError(
                f"{name} has responses from several models: {listed}. "
                "Choose one with --model, or pool them with --map model=."
            )
        elif len(self._seen) > 1 and self._nameless:
            raise InputError(f"{name} has several models, and rows that name none. Give each row its model.")
