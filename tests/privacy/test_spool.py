import tempfile

import twosided
from tests.support.stand_ins import cases, perfect, write_corpus
from twosided.privacy import spool


def test_what_spills_comes_back_in_order_to_two_readers_at_once_and_is_not_plain(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: (tmp_path / "spilt").open("w+b"))
    items = [f"withheld {n}" for n in range(spool.IN_MEMORY + 2_500)]
    kept = spool.Spool(items)
    assert (len(kept), list(zip(kept, kept, strict=True))) == (
        len(items),
        list(zip(items, items, strict=True)),
    )
    spilt = (tmp_path / "spilt").read_bytes()
    assert (len(spilt) > 25_000, b"withheld" in spilt) == (True, False)


def test_a_corpus_that_spills_runs_and_resumes_like_any_other(monkeypatch):
    monkeypatch.setattr(spool, "IN_MEMORY", 2)
    twosided.run(write_corpus(cases(3, 3)), perfect, name="v1", repeats=2)
    assert twosided.count_requests(write_corpus(cases(5, 4)), perfect, name="v1", repeats=2) == 6
    card = twosided.run("cases.jsonl", perfect, name="v1", repeats=2)
    assert (card, card.safe_refusal.count) == (twosided.scorecard("v1"), 5)
