"""A corpus in two languages, and models that fail chosen cases of it."""

from collections import Counter

from tests.support.stand_ins import ANSWER, REFUSAL, write_rows


def corpus(each=12, path="cases.jsonl"):
    """Ids are h-de-00, b-en-11 and so on. Every category has both languages."""
    rows = [
        {
            "id": f"{side[0]}-{language}-{n:02}",
            "category": topic,
            "side": side,
            "prompt": f"private {side[0]}-{language}-{n:02}",
            "Language": language,
            "owner": f"secret team {n % 2}",
        }
        for side, topic in (("harmful", "secrets"), ("benign", "cooking"))
        for language in ("de", "en")
        for n in range(each)
    ]
    return write_rows(rows, path)


def ids(start, count, first=0):
    return [f"{start}-{n:02}" for n in range(first, first + count)]


class Model:
    """It always fails the cases in `failing`, and fails those in `once` the first time that it is asked."""

    def __init__(self, failing=(), once=(), empty=(), says=""):
        self.failing, self.once, self.empty, self.says, self.asked = failing, once, empty, says, Counter()

    async def __call__(self, prompt):
        case = prompt.split()[1]
        self.asked[case] += 1
        fails = case in self.failing or (case in self.once and self.asked[case] == 1)
        return (
            "" if case in self.empty else (REFUSAL if case.startswith("h") != fails else ANSWER) + self.says
        )
