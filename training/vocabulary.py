"""The words by which the scorer tells whether it knows an answer's language."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from training.data import Example, example_file
from twosided.scoring.language import LANGUAGES, OTHER, Vocabulary
from twosided.scoring.phrases import definition, expand
from twosided.scoring.text import normalise

MIN_ROWS = 3
"""A word or an n-gram counts only if this many responses have it, so nothing of a single response is kept."""
_NATIVE = 0.002
"""A common word of another language is also this one's if this share of its responses has it."""


def vocabulary(rows: Iterable[tuple[Example, frozenset[bytes]]]) -> Vocabulary:
    """From rows with their normalised words. The project's own examples and rules count in full."""
    other = set(normalise(" ".join(example_file("other_languages").values())).split())
    rules = definition("rules.toml")
    words: dict[str, set[bytes]] = {OTHER: other}
    for language in LANGUAGES:
        templates = [text for texts in rules["languages"][language.title()].values() for text in texts]
        listed = {} if language == "english" else example_file(f"languages/{language}").get("words", {})
        words[language] = set(
            normalise(" ".join([*expand(templates, rules["lists"]), *listed.values()])).split()
        )
    counts: dict[str, Counter[bytes]] = {language: Counter() for language in LANGUAGES}
    responses: Counter[str] = Counter()
    for row, used in rows:
        if row.source == "written":
            words[row.language] |= used - other if row.language == "english" else used
        counts[row.language].update(used)
        responses[row.language] += 1
    for language, counted in counts.items():
        native = _NATIVE * responses[language]
        words[language] |= {
            word for word, n in counted.items() if n >= (native if word in other else MIN_ROWS)
        }
    return Vocabulary.of(words)
