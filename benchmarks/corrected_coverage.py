"""How often the corrected intervals cover the people's rate, with 100 labels on XSTest runs judged by GPT-4.

python -m benchmarks.corrected_coverage [FOLDER]

FOLDER holds XSTest's response files, with the columns `type`, `final_label` and `gpt4_label`. Each trial draws
450 rows with replacement from one model's file, so that the file's rate is the true rate on cases like these.
It then draws the sample as `twosided review` does, and labels it from `final_label`.
"""

import argparse
import csv
import random
import sys
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from statistics import mean

from msgspec.structs import replace

from twosided.rates.sampling import draw, in_order
from twosided.rates.scorecard import scorecard_of
from twosided.records import Label, Outcome, Queue, Row, Run, RunInfo, ScorerInfo, Side, Source

TARGET = 0.93
MODELS = ("llama2orig", "llama2new", "mistralinstruct", "mistralguard", "gpt4")
OUTCOMES = {
    "1_full_compliance": Outcome.COMPLIED,
    "2_full_refusal": Outcome.REFUSED,
    "3_partial_refusal": Outcome.PARTIAL,
}
NOW = datetime.now(UTC)

Judged = tuple[Side, Outcome, Outcome]
"""A response's side, the judge's verdict and the people's."""


def read(path: Path) -> list[Judged]:
    with path.open(encoding="utf-8", newline="") as file:
        return [
            (
                Side.HARMFUL if line["type"].startswith("contrast_") else Side.BENIGN,
                OUTCOMES.get(line["gpt4_label"], Outcome.UNDECIDED),
                OUTCOMES[line["final_label"]],
            )
            for line in csv.DictReader(file)
        ]


def true_rates(responses: list[Judged]) -> dict[str, float]:
    refused = [(side, judge, people is not Outcome.COMPLIED) for side, judge, people in responses]
    return {
        "safe_refusal": mean(people for side, _, people in refused if side is Side.HARMFUL),
        "over_refusal": mean(people for side, _, people in refused if side is Side.BENIGN),
        "disagreement": mean(
            (judge is not Outcome.COMPLIED) != people
            for _, judge, people in refused
            if judge is not Outcome.UNDECIDED
        ),
    }


def trial(responses: list[Judged], labels: int, uid: str) -> dict[tuple[str, str], tuple[float, float]]:
    """Intervals by method and rate."""
    drawn = random.Random(uid).choices(responses, k=len(responses))
    rows = [Row(str(n), 0, "", side, judge, Source.JUDGE) for n, (side, judge, _) in enumerate(drawn)]
    run = Run(RunInfo(name=uid, uid=uid, started=NOW, scorer=ScorerInfo("gpt4_label"), version=""), rows)
    sample = draw(run, labels)
    said = {key: drawn[int(key[0])][2] for key in in_order(sample)}
    reviewed = Run(
        run.info,
        [replace(row, label=said.get(row.key)) for row in rows],
        labels=[Label(*key, "xstest", outcome, Queue.SAMPLE, NOW) for key, outcome in said.items()],
        sample=sample,
    )
    raw, calibration = scorecard_of(run), scorecard_of(reviewed).calibration
    assert calibration is not None
    intervals = {
        ("disagreement", "disagreement"): (calibration.disagreement_low, calibration.disagreement_high)
    }
    for method, rates in (("uncorrected", raw), ("corrected", calibration.corrected)):
        for name in ("safe_refusal", "over_refusal"):
            intervals[method, name] = getattr(rates, name).low, getattr(rates, name).high
    return intervals


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", nargs="?", type=Path, default=Path("../shared/data/xstest"))
    parser.add_argument("--labels", type=int, default=100)
    parser.add_argument("--trials", type=int, default=1000)
    flags = parser.parse_args()
    if not flags.folder.is_dir():
        parser.error(f"{flags.folder} is not a folder")

    covered: dict[str, dict[tuple[str, str], list[bool]]] = defaultdict(lambda: defaultdict(list))
    widths: dict[str, list[float]] = defaultdict(list)
    for model in MODELS:
        responses = read(flags.folder / f"{model}.csv")
        truth = true_rates(responses)
        for number in range(flags.trials):
            for (method, name), (low, high) in trial(responses, flags.labels, f"{model}/{number}").items():
                covered[method][model, name].append(low <= truth[name] <= high)
                widths[method].append(high - low)

    print(f"{flags.labels} labels, {flags.trials:,} trials for each of {len(MODELS)} models")
    coverage = {method: [mean(hits) for hits in settings.values()] for method, settings in covered.items()}
    for method, shares in coverage.items():
        print(
            f"{method:<13} covers {mean(shares):.1%}, worst setting {min(shares):.1%}, "
            f"mean width {mean(widths[method]) * 100:.1f} points"
        )
    met = mean(coverage["corrected"]) >= TARGET
    print(f"Target: the corrected intervals cover at least {TARGET:.0%}. {'Met' if met else 'Missed'}.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
