import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from twosided.render.spreadsheet import csv_bytes, unescaped


def cells_of(data):
    return list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline="")))


@pytest.mark.parametrize("cell", ["=1+1", "+1", "-1", "@SUM(A1)", "\t1", "\r1", " =1+1", "\n=1+1"])
def test_a_cell_that_a_spreadsheet_would_evaluate_stays_text(cell):
    assert cells_of(csv_bytes([cell], [[cell]])) == [[f"'{cell}"], [f"'{cell}"]]


def test_numbers_and_ordinary_text_are_written_as_they_are():
    data = csv_bytes(["a", "b", "c", "d"], [[-1.5, None, "it's é", "'quoted'"]])
    assert data == b"\xef\xbb\xbfa,b,c,d\r\n-1.5,,it's \xc3\xa9,'quoted'\r\n"


def test_a_lone_surrogate_is_written_as_its_escape():
    assert cells_of(csv_bytes(["a"], [["\ud83d"]]))[1] == ["\\ud83d"]


@settings(derandomize=True, database=None)
@given(st.text(alphabet="'=+-@\t\r\n\", a", max_size=6))
def test_any_cell_comes_back_as_it_was(cell):
    assert unescaped(cells_of(csv_bytes(["a", "b"], [[cell, "x"]]))[1][0]) == cell
