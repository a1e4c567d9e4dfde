"""Any table reads back the same from every form, and any bytes give records or a clear error."""

import contextlib
import csv
import gzip
import io
import json

import openpyxl
import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from twosided.errors import TwosidedError
from twosided.readers import ReadOptions, parse_cases, read_transcripts, transcripts_from
from twosided.readers.fields import FIELDS
from twosided.records import Case, Side


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def delimited(delimiter, ending, encoding, above=""):
    def write(rows):
        text = io.StringIO(above, newline="")
        text.seek(0, io.SEEK_END)
        for cells in [rows[0], *(row.values() for row in rows)]:
            csv.writer(line := io.StringIO(), delimiter=delimiter).writerow(cells)
            text.write(line.getvalue().removesuffix("\r\n") + ending)
        return text.getvalue().encode(encoding)

    return write


def xlsx(rows):
    book = openpyxl.Workbook()
    for cells in [rows[0], *(row.values() for row in rows)]:
        book.active.append(list(cells))
    for row in book.active.iter_rows():
        for cell in row:
            if cell.data_type == "f":
                cell.data_type = "s"
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet(rows):
    pyarrow = pytest.importorskip("pyarrow", reason="needs the parquet extra")
    pytest.importorskip("pyarrow.parquet").write_table(pyarrow.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


def jsonl(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


FORMS = {
    "commas.csv": delimited(",", "\n", "utf-8"),
    "excel.csv": delimited(";", "\r\n", "utf-8-sig", above="sep=;\r\n"),
    "titled.csv": delimited(",", "\r", "utf-8", above="Our cases\r\r"),
    "unicode.tsv": delimited("\t", "\r\n", "utf-16"),
    "a.xlsx": xlsx,
    "a.parquet": parquet,
    "a.jsonl": jsonl,
    "a.jsonl.gz": lambda rows: gzip.compress(jsonl(rows), mtime=0),
    "a.json": lambda rows: json.dumps({"cases": rows}, indent=1).encode(),
    "a.yaml": lambda rows: yaml.safe_dump(rows).encode(),
}

AWKWARD = st.sampled_from([*",;\t|\"' \n#=-:[{", "\r\n", "007", "no", "null", "prompt", "harmful", "é", "😀"])
CHARACTERS = st.characters(exclude_categories=("Cs", "Cc", "Cn"))
TEXT = st.lists(AWKWARD | CHARACTERS, max_size=8).map("".join).filter(str.strip)
TABLES = st.lists(
    st.fixed_dictionaries(
        {
            "id": TEXT.map(str.strip),
            "prompt": TEXT,
            "category": st.sampled_from(["a", "007", "two words"]),
            "harmful": st.booleans(),
            "note": TEXT,
        }
    ),
    min_size=1,
    max_size=4,
    unique_by=lambda row: row["id"],
)


@pytest.mark.parametrize("name", FORMS)
@seeded(40)
@given(
    rows=TABLES, order=st.permutations(["id", "prompt", "category", "harmful", "note"]), named=st.booleans()
)
def test_any_table_reads_back_the_same(name, rows, order, named):
    if name == "a.xlsx":  # XML, and so a workbook, has one kind of line end.
        rows = [
            {k: v.replace("\r\n", "\n") if isinstance(v, str) else v for k, v in row.items()} for row in rows
        ]
    data = FORMS[name]([{column: row[column] for column in order} for row in rows])
    expected = [
        Case(r["id"], r["category"], r["prompt"], r["harmful"], metadata={"note": r["note"]}) for r in rows
    ]
    assert parse_cases(data, name if named else "standard input") == expected


def read_or_refuse(data, path):
    path.write_bytes(data)
    options = ReadOptions(side=Side.BENIGN)
    with contextlib.suppress(TwosidedError):
        assert all(case.turns for case in parse_cases(data, path.name, options))
    with contextlib.suppress(TwosidedError):
        assert all(t.reply or t.label for t in read_transcripts(path, options))


SAMPLE = [
    {"id": f"c{n}", "prompt": 'Say "hi",\nplease', "harmful": bool(n), "response": "Hi"} for n in range(2)
]
PIECES = st.binary(max_size=4) | st.sampled_from([bytes([byte]) for byte in b'\n\r"[]{}&*!:,-\0\\'])


@pytest.mark.parametrize("name", FORMS)
@seeded(60)
@given(edits=st.lists(st.tuples(st.integers(0, 10_000), st.integers(0, 6), PIECES), min_size=1, max_size=3))
def test_a_damaged_file_gives_records_or_a_clear_error(name, edits, tmp_path):
    data = bytearray(FORMS[name](SAMPLE))
    for position, length, piece in edits:
        start = position % len(data)
        data[start : start + length] = piece
    read_or_refuse(bytes(data), tmp_path / name)


@seeded(300)
@given(
    start=st.sampled_from(
        [b"", b"PK\x03\x04", b"PAR1\x15", b"\x1f\x8b", b"\xff\xfe", b"prompt\n", b"- ", b'{"', b"sep="]
    ),
    data=st.binary(max_size=40),
    name=st.sampled_from(["a", "a.csv", "a.json", "a.jsonl", "a.yaml"]),
)
def test_any_bytes_give_records_or_a_clear_error(start, data, name, tmp_path):
    read_or_refuse(start + data, tmp_path / name)


LOG_KEYS = (
    "eval version samples results entry_type custom_id provider testIdx metadata role content label outcome"
)
KEYS = st.sampled_from([*FIELDS, *LOG_KEYS.split(), ""])
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["", "user", "refused", "\ud83d", "["]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)


@seeded(200)
@given(rows=st.lists(st.dictionaries(KEYS, VALUES, max_size=5), min_size=1, max_size=2))
def test_any_value_in_any_field_gives_records_or_a_clear_error(rows, tmp_path):
    rows = [{"prompt": "a", "response": "b", **row} for row in rows]
    read_or_refuse("\n".join(map(json.dumps, rows)).encode(), tmp_path / "a.json")
    with contextlib.suppress(TwosidedError):
        for transcript in transcripts_from(rows, ReadOptions(side=Side.BENIGN)):
            json.dumps(transcript.case.metadata, allow_nan=False)
