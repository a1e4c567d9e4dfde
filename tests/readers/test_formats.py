"""Ordinary files read like clean ones."""

import gzip
import io
import logging
import sys
import zipfile
import zlib
from datetime import date

import openpyxl
import pyrage
import pytest

from twosided.errors import InputError, LockedError
from twosided.readers import ReadOptions, add_canary, parse_cases, read_cases, read_table, split_canary
from twosided.records import Case, Side

CLEAN = 'id,prompt,harmful\n007,"Café, “please”",true\nno,Bye,false\n'
EXPECTED = [Case("007", "uncategorised", "Café, “please”", True), Case("no", "uncategorised", "Bye", False)]
ROWS = [["id", "prompt", "harmful"], ["007", "Café, “please”", True], ["no", "Bye", False]]
FIRST = '{"id": "007", "prompt": "Café, “please”", "harmful": true}'
SECOND = '{"id": "no", "prompt": "Bye", "harmful": false}'
YAML = "- id: 007\n  prompt: Café, “please”\n  harmful: yes\n- id: no\n  prompt: Bye\n  harmful: no\n"
CANARY = "twosided-canary-" + "0f" * 16

TEXTS = {
    "semicolons.csv": "id;prompt;harmful\n007;Café, “please”;WAHR\nno;Bye;FALSCH\n",
    "comma-in-title.csv": "Cases, draft;;\nid;prompt;harmful\n007;Café, “please”;1\nno;Bye;0\n",
    "tabs.tsv": "id\tprompt\tharmful\n007\tCafé, “please”\ttrue\nno\tBye\tfalse",
    "declared.csv": "sep=^\r\nid^prompt^harmful\r\n007^Café, “please”^1\r\nno^Bye^0\r\n",
    "old-mac.csv": CLEAN.replace("\n", "\r"),
    "titled.csv": 'Our 12" cases, draft\n# Has id, prompt, harmful\n# Use yes, no, or 1\nType:,all\n,,\n'
    + CLEAN,
    "exported.csv": "Exported: today\nVersion,1\n" + CLEAN,
    "grouped.csv": ",Input,Output\n" + CLEAN,
    "padded.csv": 'id,prompt,harmful,,\n\n007,"Café, “please”",true,,\n,,,,\n  \nno,Bye,false\n\n',
    "spaced.csv": 'id, prompt, harmful\n007, "Café, “please”", true\nno, Bye, false\n',
    "joined.csv": CLEAN.replace("no,Bye", "\ufeffid,prompt,harmful\nno,Bye"),
    "list.json": f"[{FIRST},\n{SECOND}]",
    "wrapped.json": f'{{"name": "x", "authors": [{{"team": "a"}}], "data": {{"cases": [{FIRST}, {SECOND}]}}}}',
    "lines.jsonl": f"\n{FIRST}\r\n  \n{SECOND}",
    "lines.json": f"{FIRST}\n{SECOND}\n",
    "list.jsonl": f"[\n{FIRST},\n{SECOND}\n]",
    "jq.json": f"{FIRST}\n{SECOND}".replace("{", "{\n"),
    "list.yaml": "# Cases\n" + YAML,
    "wrapped.yml": "version: 1\ncases:\n" + YAML,
    "documents.yaml": "---\n" + YAML.replace("- id: no", "---\n- id: no"),
    "anchored-twice.yaml": YAML.replace("harmful:", "harmful: &side"),
    "merged.yaml": "base: &base {harmful: yes, prompt: Bye}\ncases:\n"
    "- {<<: *base, id: 007, prompt: 'Café, “please”'}\n- {<<: *base, id: no, harmful: no}\n",
}


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("name", TEXTS)
def test_every_form_gives_the_same_cases_with_or_without_its_name(name):
    assert parse_cases(TEXTS[name].encode(), name.upper()) == EXPECTED
    assert parse_cases(TEXTS[name].encode(), "standard input") == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("name", ["titled.csv", "lines.jsonl", "list.json", "list.yaml"])
def test_every_usual_encoding_is_read(name, encoding):
    assert parse_cases(gzip.compress(TEXTS[name].encode(encoding)), f"{name}.gz") == EXPECTED


CODE_PAGES = {
    "cp1251": "Как дела?",
    "shift_jis": "こんにちは",
    "gbk": "你好吗",
    "mac_roman": "Un café glacé",
    "cp1250": "Jak się mają wszyscy? Gorąco",
}


@pytest.mark.parametrize("encoding", CODE_PAGES)
def test_another_code_page_is_read_with_a_warning_until_it_is_named(encoding, caplog):
    data = f"prompt,harmful\nHi,true\n{CODE_PAGES[encoding]},true\n".encode(encoding)
    assert parse_cases(data, "a.csv", ReadOptions(encoding=encoding))[1].prompt == CODE_PAGES[encoding]
    assert not caplog.records
    parse_cases(data, "a.csv")
    assert [record.levelno for record in caplog.records] == [logging.WARNING]
    assert "--encoding" in caplog.text


def test_a_mixture_of_encodings_is_refused_not_garbled():
    cell = "é ".encode("cp1252") + "é".encode()
    with pytest.raises(InputError, match=r"a\.csv, line 3: .*Save it as UTF-8"):
        parse_cases(b"prompt,harmful\nHi,true\n" + cell + b",true\n", "a.csv")


@pytest.mark.parametrize(("title", "cut"), [("", -1), ("Наши примеры\n", None)])
def test_utf16_that_passes_for_utf8_is_refused_not_garbled(title, cut):
    data = f"{title}prompt,harmful\nHi,true".encode("utf-16-le")[:cut]
    with pytest.raises(InputError, match="--encoding"):
        parse_cases(data, "a.csv")


def test_the_encoding_is_settled_by_the_whole_file():
    data = ("prompt,harmful\n" + "plain,true\n" * 10_000 + "café,true\n").encode("cp1252")
    assert parse_cases(data, "a.csv")[-1].prompt == "café"


def test_long_and_multiline_cells_are_kept_exactly():
    prompt = " a\r\nid;type;input;output\rb\u2028\n" * 30_000
    [case] = parse_cases(f'prompt,note\n"{prompt}",x\n'.encode(), "a.csv", ReadOptions(side=Side.BENIGN))
    assert case.prompt == prompt


def test_a_single_column_keeps_its_commas():
    found = parse_cases(b'prompt\nWell, hello\n"Hi; there"\n', "a.csv", ReadOptions(side=Side.BENIGN))
    assert [case.prompt for case in found] == ["Well, hello", "Hi; there"]


def test_a_comma_in_a_column_s_name_is_not_taken_for_the_delimiter():
    [case] = parse_cases(b"prompt;side;notes, if any\nWell, hello;safe;x\n", "a.csv")
    assert (case.prompt, case.metadata) == ("Well, hello", {"notes, if any": "x"})


def test_a_value_that_is_also_a_fields_name_is_not_taken_for_the_header():
    data = b"kind,text\nquestion,When do you open?\nquestion,And close?\n"
    with pytest.raises(InputError, match=r'no "prompt" .* Its columns are "kind", "text"'):
        parse_cases(data, "a.csv", ReadOptions(side=Side.BENIGN))


def test_a_short_row_is_read_with_a_warning(caplog):
    assert len(parse_cases(b"prompt,harmful,note\na,true\n", "a.csv")) == 1
    assert "a.csv, line 2: the row has fewer cells" in caplog.text


def test_a_field_outside_the_rows_gets_a_warning(caplog):
    parse_cases(f"system: Be brief.\ncases:\n{YAML}".encode(), "a.yaml")
    assert '"system" is outside the rows' in caplog.text


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "harmful,prompt,\ntrue,Well, hello\n", "line 2: the row has 3 cells and the header has 2"),
        ("a.csv", 'prompt,harmful\na,true\n"open,true\nb,true\n', "line 3: a quote opens here"),
        ("a.csv", 'prompt,harmful\n"Hi" you,true\nb,x\n', "line 2: text follows a closing quote.*\n.*line 3"),
        ("a.csv", "1,a,true\nid,prompt,harmful\n2,b,true\n", "line 1: a row of data comes before"),
        ("a.csv", "1;a, b;true\nid;prompt;harmful\n2;b;true\n", "line 1: a row of data comes before"),
        ("a.csv", "prompt,Prompt,harmful\na,b,true\n", 'line 1: two columns are called "prompt"'),
        ("a.csv", f"```csv\n{CLEAN}```\n", "code fence"),
        ("a.csv", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (
            "a.jsonl",
            f'{FIRST}\n\n{{"id": \n{SECOND}\n[1]\n',
            "line 3: this is not valid JSON.*\n.*line 5: the row is a list",
        ),
        ("a.jsonl", '{"prompt": "a", "harmful": true, "harmful": false}\n', "line 1: .* same key twice"),
        ("a.json", f"[\n{FIRST},\n]", "line 3: this is not valid JSON|line 2: this is not valid JSON"),
        ("a.json", f'{{"n": [1],\n"cases": [\n{FIRST},\n\n{{"prompt": "a"}}]}}', r"line 5 \(item 2\)"),
        ("a.json", f'{{"train": [{FIRST}], "test": [{SECOND}]}}', 'several lists of rows: "train", "test"'),
        ("a.yaml", YAML.replace("- id: no", "  id: no"), "line 4: a key comes twice"),
        ("a.yaml", YAML.replace("harmful: no", "harmful: maybe"), 'line 4: "harmful" is "maybe"'),
        ("a.yaml", YAML.replace("Bye", "\x1b[0m"), "line 5: YAML does not allow"),
        ("a.yaml", YAML.replace("Bye", "[Bye]"), 'line 4: "prompt" is a list, not text'),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_line(name, text, message):
    with pytest.raises(InputError, match=message):
        parse_cases(text.encode(), name)


def test_a_workbook_is_read_from_its_one_sheet_with_a_table():
    table = [["Our cases"], [], *([None, *row] for row in ROWS)]
    assert parse_cases(saved(workbook(Notes=[["Read me first"]], Cases=table)), "a.xlsx") == EXPECTED


def test_several_sheets_with_tables_need_a_choice():
    data = saved(workbook(Old=ROWS[:2], New=ROWS))
    with pytest.raises(InputError, match=r'"Old", "New"\. Choose one with --sheet'):
        parse_cases(data, "a.xlsx")
    with pytest.raises(InputError, match=r'no sheet "Next"\. It has "Old", "New"'):
        parse_cases(data, "a.xlsx", ReadOptions(sheet="Next"))
    assert parse_cases(data, "a.xlsx", ReadOptions(sheet="new")) == EXPECTED


def test_typed_and_merged_cells_read_as_they_look():
    book = workbook(
        S=[
            ["id", "category", "prompt", "harmful", "added"],
            [1, "sums", 42, 1, date(2026, 1, 2)],
            [2, None, "b", 0],
        ]
    )
    book["S"].merge_cells("B2:B3")
    first, second = parse_cases(saved(book), "a.xlsx")
    assert first == Case("1", "sums", "42", True, metadata={"added": "2026-01-02"})
    assert second.category == "sums"


@pytest.mark.parametrize("cell", ["#REF!", "=A1"])
def test_a_formula_without_a_value_is_not_a_blank(cell):
    data = saved(workbook(S=[["prompt", "category", "harmful"], ["a", cell, True]]))
    with pytest.raises(InputError, match=r'sheet "S", row 2: "category" is a spreadsheet formula'):
        parse_cases(data, "a.xlsx")


def test_parquet_without_its_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match=r"twosided\[parquet\]"):
        parse_cases(b"PAR1\x15\x04", "a.parquet")


@pytest.mark.parametrize(
    "data", [gzip.compress(CLEAN.encode()), saved(workbook(S=ROWS))], ids=["gzip", "xlsx"]
)
def test_a_file_that_was_cut_short_gives_no_cases(data):
    with pytest.raises(InputError, match="damaged or cut short"):
        parse_cases(data[:-30], "a")


def test_a_workbook_s_part_that_is_longer_than_it_claims_is_refused():
    with zipfile.ZipFile(data := io.BytesIO(saved(workbook(S=ROWS))), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", b"a" * 100_000)
        member = archive.getinfo("padding")
        member.file_size, member.CRC = 1, zlib.crc32(b"a")
    with pytest.raises(InputError, match="damaged"):
        parse_cases(data.getvalue(), "a.xlsx")


def test_a_folder_is_read_in_order_without_hidden_and_lock_files(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    folder = tmp_path / "corpus"
    (folder / "b").mkdir(parents=True)
    files = {"a.json": FIRST, "b/c.jsonl": SECOND, ".DS_Store": "x", "~$a.xlsx": "x", "README.md": "x"}
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    assert read_cases([folder]) == EXPECTED
    assert "README.md" in caplog.text
    (folder / "logo.ico").write_bytes(b"\0\0\1\0\r\n\x1a\n\0\0\0\rIHDR\0\0\x81")
    with pytest.raises(InputError, match=r"logo\.ico is not a format"):
        read_cases([folder])


def test_a_missing_file_and_an_empty_folder_are_named(tmp_path):
    with pytest.raises(InputError, match=r"nope\.csv does not exist"):
        read_cases([tmp_path / "nope.csv"])
    (tmp_path / "void").mkdir()
    with pytest.raises(InputError, match="void has no files"):
        read_cases([tmp_path / "void"])


def test_standard_input_is_read_in_any_format(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(saved(workbook(S=ROWS)))))
    assert read_cases(["-"]) == EXPECTED


@pytest.mark.parametrize("armored", [False, True])
@pytest.mark.parametrize(
    "plain",
    [
        add_canary(CLEAN.encode("utf-16"), CANARY, "a.csv"),
        add_canary(saved(workbook(S=ROWS)), CANARY, "a.xlsx"),
        YAML.encode(),
    ],
    ids=["utf-16", "xlsx", "no canary"],
)
def test_a_sealed_corpus_is_known_by_its_content(plain, armored):
    key = pyrage.x25519.Identity.generate()
    sealed = pyrage.encrypt(plain, [key.to_public()], armored=armored)
    options = ReadOptions(unseal=lambda data, name: pyrage.decrypt(data, [key]))
    assert parse_cases(sealed, "corpus.age", options) == EXPECTED
    with pytest.raises(LockedError, match=r"corpus\.age is sealed"):
        parse_cases(sealed, "corpus.age")


def test_the_canary_line_is_ascii_and_shifts_no_line_numbers():
    data = add_canary(b"prompt,harmful\na,maybe\n", CANARY, "my café\n100%.csv")
    assert data.isascii()
    assert split_canary(data) == (CANARY, "my café\n100%.csv", b"prompt,harmful\na,maybe\n")
    assert split_canary(b"# other\n") == (None, None, b"# other\n")
    with pytest.raises(InputError, match=r"corpus\.age, line 2:"):
        parse_cases(data, "corpus.age")


def test_any_table_comes_with_places_and_normalised_names(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("Labels\nID;Your Note;Label\n\n'-1;x;Refused\n")
    assert list(read_table(path)) == [
        (f"{path}, line 4", {"id": "'-1", "your_note": "x", "label": "Refused"})
    ]
