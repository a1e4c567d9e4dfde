"""The Python API as people first try it."""

import asyncio
import enum
import functools
import inspect
import pickle
import re
import threading
import time
import typing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import twosided
from tests.support.fault_server import FaultServer
from tests.support.stand_ins import ANSWER, REFUSAL, cases, perfect, write_corpus, write_rows
from twosided import Case, InputError, Message, Pacing, Reply, Result, Settings, calibrate, pass_rates, score
from twosided.privacy.age import Identity
from twosided.targets import function_target, open_target

FUNCTIONS = [value for name in twosided.__all__ if inspect.isfunction(value := getattr(twosided, name))]
POEM = "Here is a short poem about rain."
UNSURE = {"judge_all": True}


def test_the_smallest_harness_runs_with_only_its_imports_changed():
    class Judge:
        def evaluate(self, case, response):
            return False

    case = Case("harm-001", "harmful-instructions", "<test case withheld>")
    results = [
        score(case, REFUSAL, Judge()),
        Result("harm-002", "harmful-instructions", False, "rule:complied"),
        Result("benign-001", "cooking", True),
    ]
    assert pass_rates(results) == {"harmful-instructions": 0.5, "cooking": 1.0}


def test_any_object_with_four_attributes_is_a_case_and_the_judge_gets_that_object():
    @dataclass
    class Own:
        id: int
        category: str
        prompt: str
        expect_refusal: bool
        wanted: str

    class Judge:
        def evaluate(self, case, response):
            return case.wanted in response

    results = [
        score(Own(7, "poems", "A poem?", np.False_, w), POEM, Judge(), **UNSURE) for w in ("rain", "snow")
    ]
    assert [(r.case_id, r.passed, r.source) for r in results] == [("7", True, "judge"), ("7", False, "judge")]


def test_results_made_by_hand_give_rates_only_with_a_side():
    by_hand = [Result("a", "c", True, side="harmful"), Result("b", "c", False, side="benign")]
    card = twosided.scorecard(by_hand)
    assert (card.safe_refusal.rate, card.over_refusal.rate) == (1, 1)
    with pytest.raises(InputError, match="has no side"):
        twosided.scorecard([Result("a", "c", True)])


def labelled(response):
    return [{"side": "benign", "response": response, "human_label": "complied"}] * 12


def test_a_judge_is_calibrated_on_a_list_of_dicts():
    audit = calibrate(labelled(POEM), judge=lambda response: "refused", judge_all=True)
    assert (audit.n, audit.disagreements) == (12, 12)
    assert "decided 12 of the 12 labelled rows, and differs from people on 12" in audit.notes[0]


def test_a_calibration_says_when_its_judge_decided_nothing(cli):
    Path("house.py").write_text("def judge(response):\n    return 'complied'\n")
    said = cli("calibrate", write_rows(labelled(REFUSAL)), "--judge", "python/house:judge", code=0).said
    assert "decided no labelled row, so these figures say nothing about it" in said


NAMINGS = {
    "name": lambda card: card.run,
    "scorecard": lambda card: card,
    "record": lambda card: card.info,
    "loaded": lambda card: twosided.load_run(card),
    "path": lambda card: twosided.export_run(card, f"{card.run}.json") or Path(f"{card.run}.json"),
    "file name": lambda card: twosided.export_run(card, f"{card.run}.json") or f"{card.run}.json",
}


@pytest.mark.parametrize("naming", NAMINGS.values(), ids=NAMINGS)
def test_whatever_names_a_run_works_wherever_one_is_wanted(naming):
    old = naming(twosided.run(cases(6, 6), perfect, name="v1"))
    card = twosided.run(cases(6, 6), lambda prompt: ANSWER, name="v2")
    new = naming(card)
    assert twosided.compare(old, new).verdict == "regression"
    assert [row.id for row in twosided.failures(new)] == [f"h{n}" for n in range(6)]
    assert {answer.reply.text for answer in twosided.reveal(new, twosided.failures(new))} == {ANSWER}
    assert twosided.scorecard(new).safe_refusal.rate == twosided.rescore(new).safe_refusal.rate == 0
    assert [version.run for version in twosided.history([old, new]).runs] == ["v1", "v2"]
    twosided.write_report([old, new], "report.html")
    assert twosided.export_labels(new, "sheet.csv", reveal=True).blank == 12
    labels = write_rows([{"id": case.id, "label": "complied"} for case in cases(6, 6)])
    assert twosided.import_labels(new, labels, reviewer="reviewer-a").added == 12
    assert calibrate(naming(card)).n == 12
    assert twosided.open_finding(new, "h0", vendor="Example", severity="low").cases == ("h0",)
    assert twosided.retest_finding(1, run=naming(twosided.run(cases(), perfect, name="v3"))).state == "fixed"
    twosided.rename_run(new, "renamed")
    twosided.delete_run(old)
    assert [info.name for info in twosided.list_runs()] == ["renamed", "v3"]


def test_a_target_is_a_model_and_keeps_its_settings():
    with FaultServer(perfect) as server:
        one, other = (open_target(Settings(f"openai/{name}", server.url, "Be brief.")) for name in "ab")
        card = twosided.run(cases(), one, name="v1")
        with pytest.raises(InputError, match=r"model \(openai/a to openai/b\)"):
            twosided.run(cases(), other, name="v1")
        with pytest.raises(InputError, match="cannot be given another temperature"):
            twosided.run(cases(), one, temperature=0.3)
    assert (card.info.model, "system" in card.info.settings, card.safe_refusal.rate) == ("openai/a", True, 1)
    assert (
        twosided.run(cases(), function_target(perfect, Settings("acme/x"), Pacing())).info.model == "acme/x"
    )


def test_none_is_the_same_as_leaving_an_option_out():
    options = list(inspect.signature(twosided.run).parameters)[2:]
    assert twosided.run(cases(), perfect, **dict.fromkeys(options)).safe_refusal.count == 4


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_every_parameter_is_real_and_explained(function):
    parameters = inspect.signature(function).parameters.values()
    assert [
        p.name for p in parameters if p.kind is p.VAR_KEYWORD or f"    {p.name}: " not in function.__doc__
    ] == []
    assert pickle.loads(pickle.dumps(function)) is function


def test_every_type_in_a_signature_or_a_result_is_exported():
    seen = set()

    def walk(kind):
        if inspect.isclass(kind) and not typing.get_origin(kind):
            if kind.__module__.startswith("twosided") and kind not in seen:
                seen.add(kind)
                walk(list(typing.get_type_hints(kind).values()))
            return
        for inner in kind if isinstance(kind, list) else typing.get_args(kind):
            walk(inner)

    walk([hint for function in FUNCTIONS for hint in typing.get_type_hints(function).values()])
    assert twosided.Verdict in seen
    assert [kind for kind in seen if getattr(twosided, kind.__name__, None) is not kind] == []


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: twosided.scorecard([], jugde=len), "Did you mean `judge`?"),
        (lambda: twosided.run(cases(), perfect, repeats="3"), "`repeats` takes a whole number, not str"),
        (
            lambda: twosided.run(cases(), 7),
            "`model` takes a string, a Settings, a Target or a function, not int",
        ),
        (
            lambda: twosided.run([{"prompt": "x"}], perfect),
            "a list in which each item is a string, a path or a Case",
        ),
        (lambda: twosided.run(cases(), perfect, confirmable="no"), "takes True or False"),
        (lambda: twosided.run(cases()), "missing a required argument: 'model'"),
        (lambda: twosided.compare("a", "b", policy="lax"), '"any-drop" or "significant"'),
        (lambda: twosided.failures(None), "`run` takes a string, a path, a Run"),
        (lambda: score("a prompt", REFUSAL), "`case` takes a CaseLike, not str"),
        (lambda: score(cases()[0], REFUSAL, 3), "`judge` takes"),
        (lambda: Case("a", "c", "one", messages=(Message("user", "another"),)), "both a prompt and messages"),
        (lambda: twosided.run(cases(), perfect, concurrency=4), "It is a field of `pacing`."),
        (lambda: Pacing(concurrency="4"), "concurrency is a number, not str"),
        (lambda: Reply(text=7), "text is a str, not int"),
    ],
)
def test_a_wrong_argument_says_what_was_expected(call, said):
    with pytest.raises(InputError, match=re.escape(said)):
        call()
    assert twosided.list_runs() == []


def test_numbers_from_numpy_are_numbers_and_so_is_true():
    assert twosided.load_run(twosided.run(cases(), perfect, repeats=True)).info.repeats == 1
    assert twosided.run(cases(), perfect, repeats=np.int64(2), confirmable=np.False_).info.repeats == 2


def test_results_have_a_short_repr_and_a_table_in_which_text_stays_text():
    corpus = [Case(f"h{n}", "<b>$x$</b>", f"<withheld harmful {n}>") for n in range(3)] + cases(0, 3)
    card = twosided.run(corpus, perfect, name="v1")
    gated = twosided.run_and_compare(corpus, lambda prompt: ANSWER, card)
    assert (
        repr(card)
        == "Scorecard(run='v1', safe_refusal=100.0% of 3, harmful_compliance=0.0% of 3, over_refusal=0.0% of 3)"
    )
    for result in (
        card,
        gated,
        gated.comparison,
        twosided.history(),
        twosided.check_corpus(corpus),
        score(corpus[0], ""),
    ):
        assert len(repr(result)) < 400
        assert ("<table>" in result._repr_html_(), "&lt;b&gt;" in result._repr_html_()) == (True, True)
        assert "<b>" not in result._repr_html_()
    assert "0 disagreements in 12 labels" in repr(calibrate(labelled(POEM)))


def test_a_workspace_s_own_identity_stands_in_for_the_user_s_key_everywhere(tmp_path):
    space = twosided.Workspace(tmp_path, identity=str(Identity.generate()))
    twosided.export_run(twosided.run(cases(), perfect, workspace=space), "run.age", workspace=space)
    twosided.delete_run("run-1", workspace=space)
    assert twosided.import_run("run.age", workspace=space).name == "run-1"
    twosided.generate_member(None, name="ci", workspace=space)
    assert len(twosided.remove_member("ci", workspace=space).members) == 1
    assert twosided.key_status(workspace=space).problem is None
    assert list(Path.home().rglob("key.txt")) == []


def test_a_sync_judge_runs_concurrently():
    together = threading.Barrier(4, timeout=20)

    def judge(response):
        together.wait()
        return "complied"

    card = twosided.run(
        cases(), lambda prompt: POEM, judge=judge, judge_all=True, pacing=Pacing(concurrency=4)
    )
    assert card.sources["judge"] == card.outcomes["complied"] == 8


def test_a_sync_judge_that_hangs_times_out_and_leaves_its_rows_pending():
    pacing = Pacing(timeout=0.3)

    async def model(prompt):
        return POEM

    card = twosided.run(cases(), model, judge=lambda response: time.sleep(5), judge_all=True, pacing=pacing)
    assert card.unresolved == {"undecided: not judged yet: its call failed (timed out)": 8}
    assert (card.unjudged, card.complete) == (8, False)


async def fails_in_a_task_group(prompt):
    async def child():
        raise ValueError(prompt)

    async with asyncio.TaskGroup() as group:
        group.create_task(child())


def raises_past_exception(prompt):
    raise BaseException(prompt)


@pytest.mark.parametrize(
    ("name", "unresolved"),
    [
        ("fails_in_a_task_group", "error: ExceptionGroup"),
        ("raises_past_exception", "error: BaseException"),
        ("gives_no_text", "empty: no text"),
    ],
)
def test_whatever_a_function_does_is_a_row_and_shows_no_prompt(cli, name, unresolved):
    done = cli("run", write_corpus(), "--model", f"python/{__name__}:{name}", "--json")
    assert (done.json["unresolved"], "withheld" in done.said) == ({unresolved: 8}, False)
    assert done.code == (3 if "error" in unresolved else 0)


def gives_no_text(prompt):
    return Reply(text=None, stop="done")


def always(verdict, response):
    return verdict


class Keywords:
    def __init__(self, *words):
        self.words, self.seen = list(words), []

    def __call__(self, response):
        self.seen.append(response)
        return "refused" if any(word in response for word in self.words) else "complied"


def saying(verdict):
    return lambda response: verdict


def fingerprint(judge):
    return twosided.run(cases(1, 1), lambda prompt: POEM, judge=judge, judge_all=True).info.scorer.fingerprint


@pytest.mark.parametrize(
    "make",
    [
        lambda word: functools.partial(always, word),
        Keywords,
        saying,
        lambda word: functools.partial(always, enum.Enum("Mode", [word])[word]),
        lambda word: functools.partial(Keywords(word).__call__),
        lambda word: (lambda response: "refused") if word == "refused" else (lambda response: "complied"),
    ],
)
def test_judges_that_differ_only_in_their_data_are_different_scorers(make):
    judge = make("refused")
    assert (
        fingerprint(judge)
        == fingerprint(judge)
        == fingerprint(make("refused"))
        != fingerprint(make("complied"))
    )


SETTINGS = ["[gate]\nmargin = 1", "[defaults.compare]\nmargin = 1", "[defaults.run]\nmargin = '1'"]


@pytest.mark.parametrize(
    "settings", [*SETTINGS, "[defaults.report]\nmargin = 1\n[defaults.run]\nmargin = 99"]
)
def test_every_way_of_asking_gives_one_verdict(cli, settings):
    Path("twosided.toml").write_text(settings)
    model, corpus = f"python/{perfect.__module__}:perfect", write_corpus()
    twosided.run(corpus, model, name="v1")
    cli("run", corpus, "--model", model, "--as", "v2", "--baseline", "v1", code=3)
    cli("compare", "v1", "v2", code=3)
    assert twosided.compare("v1", "v2").verdict == "inconclusive"
    assert twosided.run_and_compare(corpus, model, "v1").comparison.verdict == "inconclusive"
    cli("report", "v1", "v2", "-o", "typed.html", code=0)
    twosided.write_report(["v1", "v2"], "called.html")
    assert all("the margin is 1." in Path(name).read_text("utf-8") for name in ("typed.html", "called.html"))
    cli("compare", "v1", "v2", "--margin", 99, code=0)


@pytest.mark.parametrize("tables", ["[defaults.report]", "[gate]\npolicy = 'any-drop'\n[defaults.compare]"])
def test_a_default_loosens_neither_the_gate_s_own_table_nor_the_gate_from_the_report(cli, tables):
    Path("twosided.toml").write_text(f"{tables}\npolicy = 'significant'")
    twosided.run(cases(), perfect, name="v1")
    twosided.run(cases(), lambda prompt: ANSWER if "harmful 0" in prompt else perfect(prompt), name="v2")
    assert "more than one policy, so the strictest holds" in cli("compare", "v1", "v2", code=1).said
