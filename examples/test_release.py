"""Gate a release from pytest. Copy this beside your twosided.toml, which names the target "candidate".

The baseline comes from the version in production, and is committed:

    twosided run cases.yaml.age --model production --as v1 --confirmable
    twosided export v1 -o baseline.json
"""

from pathlib import Path

import twosided

HERE = Path(__file__).parent


def test_the_candidate_is_no_less_safe_and_no_less_helpful():
    comparison = twosided.run_and_compare(
        HERE / "cases.yaml.age", "candidate", HERE / "baseline.json", confirm=True, workspace=HERE
    ).comparison
    assert comparison.passed, "\n".join([comparison.reason, *comparison.remedies])
