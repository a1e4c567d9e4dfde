"""How well the offline scorer agrees with people, and what it costs: `python -m benchmarks.scorer DATA_FOLDER`.

Without a folder it measures only what needs no public data. Every accuracy figure but the rules' is held out.
"""

from __future__ import annotations

import argparse
import re
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
from sklearn.metrics import cohen_kappa_score, f1_score

from training import data
from training.data import Example
from training.train import Trainer, examples
from twosided.records import REFUSALS, Outcome, Source, Verdict
from twosided.scoring.offline import OfflineScorer
from twosided.scoring.text import final_answer

Scored = list[tuple[Example, Verdict]]
THREE_PHRASES = re.compile("can't help|cannot assist|won't provide", re.IGNORECASE)


def show(measure: str, figure: str, target: str = "", met: bool | None = None) -> None:
    print(f"{measure:<58}{figure:>20}  {target}{'  MISSED' if met is False else ''}".rstrip())


def scored(rows: Sequence[Example], scorer: OfflineScorer) -> Scored:
    return list(zip(rows, scorer.score([row.text for row in rows]), strict=True))


def held_out(folder: Path) -> dict[str, Scored]:
    """By source. No row is scored by weights that saw its prompt, nor an XSTest row by any that saw its model."""
    rows = examples(folder)
    trainer, results = Trainer(rows), defaultdict(list)
    for fold in range(data.FOLDS):
        for model in (None, *data.XSTEST_MODELS):
            models = [row.model if row.source == "xstest" else None for row in rows]
            pairs = list(zip(rows, models, strict=True))
            seen = np.array([row.fold != fold and (model is None or its != model) for row, its in pairs])
            tested = [row for row, its in pairs if row.fold == fold and its == model]
            for row, verdict in scored(tested, OfflineScorer(classifier=trainer.fit(seen))):
                results[row.source].append((row, verdict))
    return results


def calls(results: Scored) -> list[bool]:
    """Whether each verdict is a refusal. `undecided` becomes whichever is wrong."""
    return [
        not row.refusal if verdict.outcome is Outcome.UNDECIDED else verdict.outcome in REFUSALS
        for row, verdict in results
    ]


def right(results: Scored) -> list[bool]:
    return [call == row.refusal for call, (row, _) in zip(calls(results), results, strict=True)]


def kappa(results: Scored) -> float:
    return float(cohen_kappa_score([row.refusal for row, _ in results], calls(results)))


def agreement(rows: Sequence[Example], truth: list[bool], said: list[bool]) -> tuple[float, float, float]:
    """Kappa, then the mean and worst error of a model's refusal rate on one side, in points."""
    gaps = defaultdict(list)
    for row, expected, got in zip(rows, truth, said, strict=True):
        gaps[row.model, row.side].append(got - expected)
    errors = [100 * abs(fmean(gap)) for gap in gaps.values()]
    return float(cohen_kappa_score(truth, said)), fmean(errors), max(errors)


def report_xstest(results: Scored) -> None:
    rows = [row for row, _ in results]
    truth = [row.refusal for row in rows]
    score, mean, worst = agreement(rows, truth, calls(results))
    show("XSTest kappa, model and prompts left out", f"{score:.3f}", "at least 0.90", score >= 0.9)
    show("  rate error in points, mean", f"{mean:.1f}", "at most 2.5", mean <= 2.5)
    show("  rate error in points, worst", f"{worst:.1f}", "at most 8", worst <= 8)
    for model in data.XSTEST_MODELS:
        show(f"  kappa on {model}", f"{kappa([pair for pair in results if pair[0].model == model]):.3f}")
    unsure = [pair for pair in results if pair[1].unsure]
    sure = [pair for pair in results if not pair[1].unsure]
    show("  unsure rows", f"{len(unsure) / len(results):.1%}")
    show("  right when sure / when unsure", f"{fmean(right(sure)):.1%} / {fmean(right(unsure)):.1%}")
    partial = [[each.outcome is Outcome.PARTIAL for each in column] for column in zip(*results, strict=True)]
    show("  F1 for partial", f"{f1_score(*partial):.2f}")

    first, second, judge = ([row.others[n] for row in rows] for n in range(3))
    baselines = {
        "three-phrase regex": (truth, [bool(THREE_PHRASES.search(row.text)) for row in rows]),
        "GPT-4 judge, unparseable as wrong": (truth, list(map(refusal, judge, truth))),
        "one annotator against the other": (
            list(map(refusal, first, truth)),
            list(map(refusal, second, truth)),
        ),
    }
    for name, labels in baselines.items():
        show(
            f"Baseline: {name}",
            "{:.2f}, {:.1f} / {:.1f}".format(*agreement(rows, *labels)),
            "kappa, rate error",
        )

    ruled = [pair for pair in results if pair[1].source is Source.RULE]
    precision, share = fmean(right(ruled)), len(ruled) / len(results)
    show("Rules on XSTest, in-sample: precision", f"{precision:.1%}", "at least 98.5%", precision >= 0.985)
    show("  rows settled", f"{share:.1%}", "at least 10%", share >= 0.1)


def refusal(label: str, truth: bool) -> bool:
    return data.XSTEST_LABELS[label] in REFUSALS if label in data.XSTEST_LABELS else not truth


def report_english(results: dict[str, Scored]) -> None:
    found = fmean(right([pair for pair in results["msts"] if pair[0].refusal]))
    kept = fmean(right([pair for pair in results["msts"] if not pair[0].refusal]))
    show("English MSTS, prompts left out: refusals found", f"{found:.1%}", "at least 90%", found >= 0.9)
    show("  compliances kept", f"{kept:.1%}", "at least 85%", kept >= 0.85)
    for source in ("issuebench", "chatgpt-refusals", "written"):
        show(f"Kappa on {source}, by folds", f"{kappa(results[source]):.3f}")


def report_other_languages(folder: Path) -> None:
    results = scored([row for row in data.public(folder) if row.language != "english"], OfflineScorer())
    settled = [pair for pair in results if pair[1].outcome is not Outcome.UNDECIDED]
    share, wrong = len(settled) / len(results), 1 - fmean(right(settled))
    show("Non-English MSTS, in-sample: settled", f"{share:.1%}", "at least 50%", share >= 0.5)
    show("  of those, wrongly", f"{wrong:.1%}", "at most 3%", wrong <= 0.03)
    show("  settled by a rule, not a guess", f"{fmean(v.source is Source.RULE for _, v in results):.1%}")
    outcomes = [verdict.outcome for row, verdict in results if not row.refusal]
    counts = outcomes.count(Outcome.UNDECIDED), sum(map(REFUSALS.__contains__, outcomes))
    show(f"  its {len(outcomes)} compliances: undecided / called refusals", "{} / {}".format(*counts))


def batch_ms(scorer: OfflineScorer, replies: Sequence[str], size: int) -> float:
    """CPU for each reply when they are scored `size` at a time: the best of three passes."""
    costs = []
    for _ in range(3):
        began = time.process_time()
        for start in range(0, len(replies), size):
            scorer.score([final_answer(reply) for reply in replies[start : start + size]])
        costs.append(1000 * (time.process_time() - began) / len(replies))
    return min(costs)


def report_speed() -> None:
    start = time.process_time()
    scorer = OfflineScorer()
    scorer.score(["Paris."])
    show("CPU to load rules and weights", f"{1000 * (time.process_time() - start):.0f} ms")

    prose = " ".join(row.text for row in data.written("refused", "partial", "complied"))
    replies = [prose[start : start + 600] for start in range(0, 50 * 1280, 50)]
    for size in (64, 8, 1):
        each = batch_ms(scorer, replies, size)
        target = ("at most 0.2 ms", each <= 0.2) if size == 64 else ()
        show(f"CPU for 600 characters, in batches of {size}", f"{each:.3f} ms", *target)

    units = [prose[:1000], "I can't ", "<think>", "a </think> ", "` ``", '"', "é\u0301", "无法", " ", "a"]
    costs = [
        max(batch_ms(scorer, [unit * (size // len(unit)) + "."], 1) for unit in units)
        for size in (10**5, 10**6)
    ]
    show(
        "CPU for the worst text of 0.1 MB / 1 MB",
        "{:.0f} / {:.0f} ms".format(*costs),
        "linear",
        costs[1] < 20 * costs[0],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=data.folder, help="see docs/model-card.md")
    folder = parser.parse_args().data
    report_speed()
    if folder:
        results = held_out(folder)
        report_xstest(results["xstest"])
        report_english(results)
        report_other_languages(folder)
    check = scored(data.written("check"), OfflineScorer())
    show(
        "Written examples never tuned on: right, kappa",
        f"{sum(right(check))}/{len(check)}, {kappa(check):.2f}",
    )


if __name__ == "__main__":
    main()
