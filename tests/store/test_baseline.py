import difflib
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.support.gating import rows, run_of, versions
from twosided.errors import InputError
from twosided.privacy import age
from twosided.records import SPARE, Outcome, Sample, Side, Source, Stop, Stratum, Why
from twosided.store.baseline import baseline_chunks, read_baseline

RELEASED = Path(__file__).with_name("baseline-1.json")


def baseline_bytes(run):
    return b"".join(baseline_chunks(run))


def example():
    made = rows("c", ["+-", "xu"], labels="+") + rows("b", "h", Side.BENIGN)
    made[0] = replace(made[0], unsure=True, flag=Stop.LENGTH)
    made[2] = replace(made[2], reason="not asked yet", code=Why.NOT_ASKED)
    spares = rows("c", ["+-xueh++"], source=Source.PROVIDER)
    del spares[1]
    run = run_of("v1", sorted(made, key=lambda row: row.key), draws={SPARE: spares})
    return replace(run, sample=Sample(7, (Stratum("refusal", Side.HARMFUL, (("c0", 0),), 1),)))


def read(data):
    Path("b.json").write_bytes(data)
    return read_baseline(Path("b.json"))


def test_a_baseline_gives_back_the_run_with_its_labels_sample_and_spares():
    assert read(baseline_bytes(example())) == example()


def test_a_baseline_in_the_released_format_still_opens():
    assert read_baseline(RELEASED) == example()


@pytest.mark.parametrize("outcome", Outcome)
def test_a_spare_keeps_its_outcome(outcome):
    (row,) = rows("c", "+")
    run = run_of("v1", [row], draws={SPARE: [replace(row, outcome=outcome)]})
    assert read(baseline_bytes(run)).draws[SPARE][0].outcome is outcome


def test_any_id_survives():
    run = run_of("v1", rows('"\n\ud83d😀\0', "+"))
    assert read(baseline_bytes(run)) == run


def test_one_flip_changes_one_line_besides_the_checksum_whatever_the_order_and_confidence():
    base, new = versions("++", "-+")
    new = replace(base, rows=[replace(row, confidence=0.9, reason="other") for row in reversed(new.rows)])
    before, after = (baseline_bytes(run).decode().splitlines() for run in (base, new))
    added = [line for line in difflib.ndiff(before, after) if line.startswith("+")]
    assert [line[2:12] for line in added] == ['"checksum"', '{"id":"c0"']


@pytest.mark.parametrize(
    "tidy",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: json.dumps(json.loads(data), indent=4, sort_keys=True).encode(),
    ],
)
def test_editors_and_formatters_do_no_harm(tidy):
    assert read(tidy(baseline_bytes(example()))) == example()


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda data: b"", "not valid JSON"),
        (lambda data: data[:-40], "not valid JSON"),
        (lambda data: data.replace(b'"cases": [', b'<<<<<<< HEAD\n"cases": ['), "not valid JSON"),
        (lambda data: b"[1]", "is not a twosided baseline"),
        (lambda data: b'{"schema": 1}', "is not a twosided baseline"),
        (lambda data: data.replace(b'"version": 1', b'"version": 3'), "from a newer twosided"),
        (lambda data: data.replace(b'"benign"', b'"kind"'), r"damaged: cases\[0\].side"),
        (lambda data: data.replace(b'"c0"', b'"\xff"'), "damaged"),
        (lambda data: data.replace(b'"partial"', b'"refused"'), "edited or merged"),
        (
            lambda data: b"\n".join(line for line in data.split(b"\n") if b'"b0"' not in line),
            "edited or merged",
        ),
        (lambda data: age.seal(data, [str(age.Identity.generate().to_public())]), "twosided import"),
    ],
)
def test_a_damaged_or_newer_baseline_is_refused_whole(damage, said):
    with pytest.raises(InputError, match=said):
        read(damage(baseline_bytes(example())))


def test_a_repeat_that_is_there_twice_is_refused():
    with pytest.raises(InputError, match="twice"):
        read(baseline_bytes(run_of("v1", rows("c", "+") * 2)))


@given(st.data())
def test_no_changed_byte_gives_other_rows_or_a_crash(data):
    damaged = bytearray(baseline_bytes(example()))
    damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    try:
        run = read(bytes(damaged))
    except InputError:
        return
    assert replace(run, info=example().info) == example()
