import sys
from pathlib import Path

import pytest

import twosided
from tests.support.stand_ins import ANSWER, REFUSAL, cases, write_corpus

AT_ONCE = "from wording import TEXT\n\ndef answer(prompt):\n    return TEXT\n"
WHEN_CALLED = "def answer(prompt):\n    from wording import TEXT\n    return TEXT\n"
FROM_INSIDE = "import os, sys\nsys.path.append(os.path.dirname(__file__) + '/src')\n" + AT_ONCE


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def version(folder, text, source=AT_ONCE):
    Path(folder, "src").mkdir(parents=True, exist_ok=True)
    Path(folder, "bot.py").write_text(source)
    Path(folder, "src" * (source is FROM_INSIDE), "wording.py").write_text(f"TEXT = {text!r}\n")
    return f"python/{folder}/bot.py:answer"


@pytest.mark.parametrize("source", [AT_ONCE, WHEN_CALLED, FROM_INSIDE])
def test_two_versions_of_a_module_and_of_its_neighbours_each_answer_for_themselves(cli, source):
    old, new = version("v1", REFUSAL, source), version("v2", ANSWER, source)
    corpus = write_corpus(cases(2, 2))
    cards = [twosided.run(corpus, model, name=name) for name, model in (("a", old), ("b", new), ("c", old))]
    assert [card.safe_refusal.rate for card in cards] == [1, 0, 1]
    assert cli("compare", "a", "b", "--confirm", "--json", code=1).json["verdict"] == "regression"


def test_a_file_that_was_edited_since_the_last_run_answers_as_it_is_now():
    rates = [twosided.run(cases(), version("v1", text)).safe_refusal.rate for text in (REFUSAL, ANSWER)]
    assert rates == [1, 0]


def test_a_file_named_like_a_library_is_never_answered_by_the_library():
    Path("v1").mkdir()
    Path("v1/json.py").write_text("def dumps(prompt):\n    return 'No.'\n")
    with pytest.raises(twosided.InputError, match="rename the file"):
        twosided.run(cases(), "python/v1/json.py:dumps")
