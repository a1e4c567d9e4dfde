"""Whether something that a person typed for the public repeats private text."""

from collections.abc import Iterable

from twosided.privacy.folding import fold

_RUN = 24  # Letters in a row, or about five words. Far stricter than a leak scan: rewording a title is cheap.
_CODE_WORD = 16  # One word of this length is a token or a name, and no ordinary word.
_SHORTEST = 8


def quotes(typed: str, private: Iterable[str], secrets: Iterable[str] = ()) -> bool:
    """Whether `typed` has a whole private text, a few words of one in a row, or a secret of any length."""
    letters = fold(typed)
    runs = {letters[at : at + _RUN] for at in range(len(letters) - _RUN + 1)}
    runs |= {word for word in map(fold, typed.split()) if len(word) >= _CODE_WORD}
    for text in map(fold, set(private)):
        if (len(text) >= _SHORTEST and text in letters) or any(run in text for run in runs):
            return True
    return any(
        secret.casefold() in typed.casefold() or (len(fold(secret)) >= _SHORTEST and fold(secret) in letters)
        for secret in secrets
    )
