"""How quickly, and in how much memory, these are refused is measured by `python -m benchmarks.readers`."""

import pytest

from tests.support.oversized import OVERSIZED
from twosided.errors import InputError
from twosided.readers import limits, parse_cases, read_cases


@pytest.mark.parametrize("name", OVERSIZED)
def test_a_file_over_a_limit_is_refused(name):
    if name.endswith(".parquet"):
        pytest.importorskip("pyarrow", reason="needs the parquet extra")
    make, words = OVERSIZED[name]
    with pytest.raises(InputError, match=words):
        parse_cases(make(), name)


def test_a_document_is_measured_before_it_is_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MEMORY_BYTES", limits.MB)
    (tmp_path / "a.json").write_text("[" + " " * limits.MB + "]")
    with pytest.raises(InputError, match="more than 1 MB, the limit for a JSON document"):
        read_cases([tmp_path / "a.json"])


def test_a_corpus_may_reach_the_limit_on_cases_but_not_pass_it(monkeypatch):
    monkeypatch.setattr(limits, "CASES", 3)
    assert len(parse_cases(b"prompt,harmful\n" + b"a,1\n" * 3, "a.csv")) == 3
    with pytest.raises(InputError, match="at most 3 cases"):
        parse_cases(b"prompt,harmful\n" + b"a,1\n" * 4, "a.csv")
