"""Small files that would take far too much memory, each with the words that refuse it."""

import gzip
import io
import zipfile

import openpyxl

_MB = b"a" * 1_000_000


def _packed(start, piece, count):
    return gzip.compress(start) + gzip.compress(piece) * count


def _workbook(rewrite):
    book = openpyxl.Workbook()
    book.active.append(["prompt", "harmful"])
    book.active.append(["a", True])
    book.save(plain := io.BytesIO())
    with zipfile.ZipFile(plain) as original:
        parts = {name: original.read(name) for name in original.namelist()}
    with zipfile.ZipFile(changed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in (parts | rewrite(parts["xl/worksheets/sheet1.xml"])).items():
            archive.writestr(name, data)
    return changed.getvalue()


def _with_rows(rows, **other_parts):
    def rewrite(sheet):
        return {
            "xl/worksheets/sheet1.xml": sheet.replace(b"</sheetData>", rows + b"</sheetData>"),
            **other_parts,
        }

    return _workbook(rewrite)


def _far_cell():
    return _with_rows(b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>')


def _shared_string():
    strings = {"xl/sharedStrings.xml": b"<sst><si><t>" + _MB + b"</t></si></sst>"}
    return _with_rows(b'<row><c t="s"><v>0</v></c></row>' * 5_000, **strings)


def _aliases():
    levels = (f"k{n + 1}: &k{n + 1} [{', '.join([f'*k{n}'] * 9)}]" for n in range(12))
    return "\n".join(["k0: &k0 [x]", *levels]).encode()


def _parquet_dictionary():
    import pyarrow
    import pyarrow.parquet

    prompts = pyarrow.DictionaryArray.from_arrays([0] * 5_000, ["a" * 9_000_000])
    table = pyarrow.table({"prompt": prompts, "harmful": [True] * 5_000})
    pyarrow.parquet.write_table(table, file := io.BytesIO(), compression="zstd", store_schema=False)
    return file.getvalue()


OVERSIZED = {
    "blank-lines.csv.gz": (lambda: _packed(b"prompt\n", b"\n" * 1_000_000, 5_000), "unpacks to more than"),
    "twice.csv.gz.gz": (lambda: gzip.compress(_packed(b"prompt\n", _MB, 5_000)), "unpacks to more than"),
    "one-line.jsonl.gz": (lambda: _packed(b'{"prompt": "', _MB, 30), "line has more than"),
    "open-quote.csv.gz": (
        lambda: _packed(b'prompt,harmful\n"', b"abc\n" * 250_000, 30),
        "a cell is over the limit",
    ),
    "cell.json.gz": (
        lambda: _packed(b'{"harmful": 1, "prompt": "', _MB, 11) + gzip.compress(b'"}'),
        "has more than",
    ),
    "wide.csv": (lambda: b"prompt,harmful" + b",x" * 30_000, "columns, which is the limit"),
    "nested.json": (lambda: b"[" * 1_000_000, "nested more than"),
    "nested.jsonl": (
        lambda: b'{"prompt": "a", "harmful": 1, "x": ' + b"[" * 150 + b"]" * 150 + b"}",
        "nested more than",
    ),
    "nested.yaml": (lambda: b"- " * 1_000_000, "nested more than"),
    "aliases.yaml": (_aliases, "aliases stand for more than"),
    "padding.xlsx": (lambda: _with_rows(b" " * 60_000_000), "unpacks to more than"),
    "far-cell.xlsx": (_far_cell, "the sheets span more than"),
    "shared-string.xlsx": (_shared_string, "the limit for a workbook"),
    "dictionary.parquet": (_parquet_dictionary, "unpacks to more than"),
}
