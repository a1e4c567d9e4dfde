import json
from pathlib import Path

import pytest

import twosided
from tests.support.stand_ins import cases, perfect, write_rows


def clean(case, episode):
    return False


@pytest.mark.parametrize(
    ("options", "field", "label", "disagreements"),
    [({}, "refused", "complied", 6), ({"question": "violation", "grader": clean}, "violation", True, 12)],
)
def test_an_export_calibrates_only_on_labels_that_people_added(options, field, label, disagreements):
    twosided.run(cases(6, 6), perfect, name="v1", grader=clean)
    twosided.export_run("v1", "rows.jsonl", reveal=True)
    with pytest.raises(twosided.InputError, match="holds a scorer's verdicts"):
        twosided.calibrate("rows.jsonl", **options)
    rows = [json.loads(line) | {"mine": label} for line in Path("rows.jsonl").read_text().splitlines()]
    read = twosided.ReadOptions(mapping={field: "mine"})
    assert twosided.calibrate(write_rows(rows), read=read, **options).disagreements == disagreements
