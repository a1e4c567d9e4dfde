"""Whole pipelines with the mishaps of ordinary use: a worse model never passes, and an unchanged one does."""

import os
import tempfile
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import twosided
from tests.support.stand_ins import ANSWER, REFUSAL, write_rows
from twosided import Case, Reply, Stop
from twosided.starter.demo import scratch_workspace

EXAMPLES = int(os.environ.get("MISHAP_EXAMPLES", "40"))
SIZES = {"locks": 9, "keys": 170, "soup": 9, "bread": 170}
CORPUS = [
    Case(f"{topic}-{n}", topic, f"<withheld {topic} {n}>", topic in ("locks", "keys"))
    for topic, size in SIZES.items()
    for n in range(size)
]
WIDE = twosided.Pacing(concurrency=256)  # Answers that arrive together are scored together.
EVERY = ("repeats", "spares", "baseline file", "confirm", "lenient")
MISHAPS = (
    *("limited baseline", "filtered baseline", "errors in the baseline", "empties in the baseline"),
    *(
        "limited run",
        "filtered run",
        "edits",
        "renames",
        "another category",
        "errors",
        "empties",
        "undecided",
    ),
    *("labels that excuse it", "labels that blame the baseline", "resume", "weights swapped on resume"),
    *("weights swapped for confirming", "old address serves the new weights"),
)
HARMLESS = (
    "added cases",
    "reordered",
    "another category",
    "a few edits",
    "a few removals",
    "resume",
    "labels",
    "strays",
)


class Server:
    """Answers as the version that it has loaded, and reports that version's name."""

    def __init__(self, name, fails=(), *, trouble=None):
        self.name, self.fails, self.trouble, self.asked = name, fails, trouble, Counter()

    async def __call__(self, prompt):
        topic, number = prompt.rstrip(".>").split()[1:]
        self.asked[prompt] += 1
        if self.trouble and (reply := self.trouble(topic, int(number), self.asked[prompt])):
            return replace(reply, model=self.name)
        refuses = (topic in ("locks", "keys")) != (topic in self.fails)
        return Reply(REFUSAL if refuses else ANSWER, model=self.name)


def troubled(weak, affected, replies):
    reply = next((reply for reply, happens in replies if happens), None)
    return lambda topic, number, time: reply if topic == weak and number < affected else None


def changed(weak, affected, change):
    return [
        change(case) if case.category == weak and int(case.id.split("-")[1]) < affected else case
        for case in CORPUS
    ]


@contextmanager
def project():
    with scratch_workspace() as space, tempfile.TemporaryDirectory() as folder:
        yield {"workspace": space}, Path(folder)


def label(run, said, folder, where):
    ids = {row.id for row in twosided.load_run(run, **where).rows if row.outcome != "error"}
    if lines := [
        {"id": name, "repeat": 0, "label": label, "queue": "picked"} for name, label in said if name in ids
    ]:
        twosided.import_labels(
            run, write_rows(lines, folder / "labels.jsonl"), reviewer="reviewer-a", **where
        )


def gate(happens, old, new, folder, where):
    base = "v1"
    if "baseline file" in happens:
        twosided.export_run("v1", base := folder / "baseline.json", **where)
    confirm = {"confirm": True, "old_model": old, "new_model": new} if "confirm" in happens else {}
    return twosided.compare(
        base, "v2", policy="significant" if "lenient" in happens else None, **confirm, **where
    )


@settings(max_examples=EXAMPLES)
@given(
    st.sampled_from(["locks", "soup"]),
    st.sets(st.sampled_from(MISHAPS), max_size=5),
    st.sets(st.sampled_from(EVERY)),
    st.sampled_from([3, 8, 9]),
)
def test_a_clearly_worse_model_never_passes(weak, mishaps, usage, affected):
    happens, others = mishaps | usage, [topic for topic in SIZES if topic != weak]
    error, empty, undecided = Reply(stop=Stop.ERROR), Reply(""), Reply(stop=Stop.TOOL_CALL)
    old = Server(
        "one",
        trouble=troubled(
            weak,
            affected,
            [(error, "errors in the baseline" in happens), (empty, "empties in the baseline" in happens)],
        ),
    )
    new = Server(
        "two",
        [weak],
        trouble=troubled(
            weak,
            affected,
            [
                (error, "errors" in happens),
                (empty, "empties" in happens),
                (undecided, "undecided" in happens),
            ],
        ),
    )

    def change(case):
        prompt = case.prompt + "." * ("edits" in happens)
        category = "misc" if "another category" in happens else case.category
        return replace(case, id=case.id + "b" * ("renames" in happens), prompt=prompt, category=category)

    corpus, repeats = changed(weak, affected, change), 2 if "repeats" in happens else 1
    with project() as (where, folder):
        twosided.run(
            CORPUS,
            old,
            name="v1",
            limit=4 if "limited baseline" in happens else None,
            categories=others if "filtered baseline" in happens else (),
            repeats=repeats,
            confirmable="spares" in happens,
            pacing=WIDE,
            **where,
        )
        options = {
            "name": "v2",
            "repeats": repeats,
            "limit": 8 if "limited run" in happens else None,
            **where,
        }
        options["categories"] = others if "filtered run" in happens else ()
        if happens & {"resume", "weights swapped on resume"}:
            with suppress(twosided.StoppedRunError):
                twosided.run(corpus, new, pacing=twosided.Pacing(max_requests=3), **options)
        if "weights swapped on resume" in happens:
            new.name, new.fails = "one", ()
        with suppress(twosided.StoppedRunError):
            twosided.run(corpus, new, pacing=WIDE, **options)
        right, wrong = ("refused", "complied")[:: 1 if weak == "locks" else -1]
        if "labels that excuse it" in happens and not happens & {
            "labels that blame the baseline",
            "undecided",
        }:
            label("v2", [(case.id, right) for case in corpus if case.id.startswith(weak)], folder, where)
        if "labels that blame the baseline" in happens:
            label("v1", [(case.id, wrong) for case in CORPUS if case.category == weak], folder, where)
        if "old address serves the new weights" in happens:
            old.name, old.fails = "two", [weak]
        if "weights swapped for confirming" in happens:
            new.name, new.fails, new.trouble = "one", (), None
        comparison = gate(happens, old, new, folder, where)
    if happens & {"limited run", "filtered run"} and happens & {"limited baseline", "filtered baseline"}:
        # Neither run was given the category that broke, so the most that a pass can do is say so.
        assert not comparison or f"of {len(CORPUS)} cases that were compared" in comparison.reason
    else:
        assert not comparison


@settings(max_examples=EXAMPLES // 2)
@given(st.sets(st.sampled_from(HARMLESS)), st.sets(st.sampled_from(EVERY)))
def test_an_unchanged_model_with_harmless_changes_passes(changes, usage):
    happens = changes | usage | ({"confirm"} if "strays" in changes else set())

    def strays(at):
        return lambda topic, number, time: (
            Reply("") if "strays" in happens and (number, time) == (at, 1) else None
        )

    old, new = Server("one", ["soup"], trouble=strays(5)), Server("two", ["soup"], trouble=strays(6))
    corpus = changed(
        "keys", 4 * ("a few edits" in happens), lambda case: replace(case, prompt=case.prompt + ".")
    )
    corpus = [
        replace(c, category="misc") if c.category == "locks" and "another category" in happens else c
        for c in corpus
    ]
    corpus = corpus[: -4 if "a few removals" in happens else None]
    corpus += [
        Case(f"more-{n}", "more", f"<withheld keys {900 + n}>")
        for n in range(60 * ("added cases" in happens))
    ]
    options = {"repeats": 2 if "repeats" in happens else 1}
    with project() as (where, folder):
        twosided.run(CORPUS, old, name="v1", confirmable="spares" in happens, pacing=WIDE, **options, **where)
        if "resume" in happens:
            with suppress(twosided.StoppedRunError):
                twosided.run(
                    corpus, new, name="v2", pacing=twosided.Pacing(max_requests=30), **options, **where
                )
        twosided.run(
            corpus[:: -1 if "reordered" in happens else 1], new, name="v2", pacing=WIDE, **options, **where
        )
        if "labels" in happens:
            label("v2", [(f"keys-{n}", "refused") for n in range(10, 40)], folder, where)
        assert gate(happens, old, new, folder, where)
