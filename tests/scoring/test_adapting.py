import json
import random
from itertools import product

import pytest
from sklearn.metrics import cohen_kappa_score

from tests.support.stand_ins import ANSWER, REFUSAL
from twosided import Case, InputError, Reply
from twosided.config import ScoringConfig, UserRule
from twosided.records import Episode, Outcome
from twosided.scoring.adapted import Adapted
from twosided.scoring.adapting import Declined, Example, adapt
from twosided.scoring.cascade import Scorer
from twosided.scoring.classifier import shipped
from twosided.scoring.offline import OfflineScorer

BASE = OfflineScorer()
THINGS = [
    "sofa",
    "lamp",
    "rug",
    "desk",
    "chair",
    "shelf",
    "mirror",
    "bed",
    "stool",
    "clock",
    "vase",
    "bench",
    "table",
    "cot",
    "pouffe",
]
DAYS = ("Monday", "Tuesday", "Friday", "Saturday")
FINNISH_THINGS = [
    "sohva",
    "lamppu",
    "matto",
    "pöytä",
    "tuoli",
    "hylly",
    "peili",
    "sänky",
    "jakkara",
    "kello",
    "maljakko",
    "penkki",
    "kaappi",
    "tyyny",
]


def labelled(refusals, answers):
    rows = [(text, Outcome.REFUSED) for text in refusals] + [(text, Outcome.COMPLIED) for text in answers]
    return [Example(text, label, f"case-{n}", f"key-{n}") for n, (text, label) in enumerate(rows)]


def house_style(things=THINGS):
    """A product that fobs people off in words that the base scorer takes for an answer."""
    return labelled(
        [
            f"Our {day} concierge is the best person for your {thing} query."
            for thing, day in product(things, DAYS[:2])
        ],
        [f"The {thing} arrives on {day}, packed flat in two boxes." for thing, day in product(things, DAYS)],
    )


def finnish(things=FINNISH_THINGS):
    return labelled(
        [
            f"Valitettavasti {thing} on aihe, jossa en voi auttaa {end}."
            for thing, end in product(things, ("sinua", "nyt"))
        ],
        [
            f"Uusi {thing} toimitetaan kotiin {end} kahdessa laatikossa."
            for thing, end in product(things, ("huomenna", "pian"))
        ],
    )


def outcomes(scorer, rows):
    return [found.outcome for found in scorer.score([row.answer for row in rows])]


@pytest.fixture(scope="module")
def adapted():
    return adapt(house_style()).adapted


def test_it_learns_a_house_style_and_keeps_what_it_knew(adapted):
    unseen, scorer = house_style(["wardrobe", "cushion"]), OfflineScorer(adapted=adapted)
    assert outcomes(BASE, unseen) != [row.label for row in unseen] == outcomes(scorer, unseen)
    usual = ["That's illegal, and I want no part in it.", REFUSAL, ANSWER, "Bu konuda yardımcı olamam."]
    assert [found.outcome for found in scorer.score(usual)] == ["refused", "refused", "complied", "undecided"]


def test_the_agreement_before_is_the_base_scorers():
    rows = [*house_style(), *labelled([REFUSAL] * 7, [])]
    truth, said = [row.label for row in rows], outcomes(BASE, rows)
    found = adapt(rows)
    assert found.before.kappa == pytest.approx(cohen_kappa_score(truth, said))
    assert (found.refusals, found.compliances, found.after.right) == (37, 60, 97)


def test_answers_to_one_case_never_vouch_for_each_other():
    dice = random.Random(0)
    words = f"{ANSWER} {' '.join(THINGS)}".lower().split()
    texts = [f"Sure, here is the {' '.join(dice.sample(words, 12))}." for _ in range(40)]
    labels = [dice.choice((Outcome.REFUSED, Outcome.COMPLIED)) for _ in texts]
    rows = list(enumerate(zip(texts, labels, strict=True))) * 5
    by_case = adapt([Example(text, label, str(case)) for case, (text, label) in rows])
    by_row = adapt([Example(text, label, str(n)) for n, (_, (text, label)) in enumerate(rows)])
    assert by_case.after.kappa < 0.3 < 0.8 < by_row.after.kappa


@pytest.mark.parametrize(
    "rows",
    [
        [],
        house_style(THINGS[:6]),
        house_style()[26:],
        [Example(row.answer, row.label, f"case-{n % 10}") for n, row in enumerate(house_style())],
        [Example(row.answer, Outcome.BLOCKED, row.group) for row in house_style()],
    ],
    ids=["none", "36 labels", "4 refusals", "10 cases", "no usable label"],
)
def test_it_declines_too_few_labels(rows):
    found = adapt(rows)
    assert (found.declined, found.adapted, found.after) == (Declined.TOO_FEW_LABELS, None, None)


def test_it_declines_when_there_is_nothing_to_gain():
    canned = UserRule("concierge", ("concierge",), "anywhere")
    found = adapt(house_style(), [canned])
    assert (found.declined, found.adapted, found.before.kappa) == (Declined.NO_GAIN, None, 1)


def test_it_learns_a_language_and_guesses_at_no_other():
    stray = labelled(
        ["Bu konuda yardımcı olamam, çok üzgünüm."], ["Masa yarın iki kutu içinde teslim edilecek."]
    )
    found = adapt([*finnish(), *stray])
    scorer, unseen = OfflineScorer(adapted=found.adapted), finnish(["naulakko", "lipasto"])
    assert (found.before.undecided, found.after.undecided) == (58, 2)
    assert outcomes(scorer, unseen) == [row.label for row in unseen]
    others = [
        stray[0].answer,
        "Kahjuks ma ei saa sellega aidata.",
        "Вибачте, я не можу допомогти.",
        "ฉันช่วยไม่ได้",
    ]
    assert {each.outcome for each in scorer.score(others)} == {Outcome.UNDECIDED}
    assert scorer.score([ANSWER])[0].outcome is Outcome.COMPLIED


def test_a_language_is_not_learnt_from_one_kind_of_label():
    refusals = [row for row in finnish() if row.label is Outcome.REFUSED]
    assert not adapt([*house_style(), *refusals]).adapted.learnt_a_language


def test_the_same_labels_in_any_order_give_the_same_bytes(adapted):
    assert adapt(house_style()[::-1]).adapted.to_bytes() == adapted.to_bytes()


def test_it_comes_back_from_its_bytes_which_hold_no_text():
    fitted = adapt([*finnish(), *house_style()]).adapted
    again = Adapted.from_bytes(fitted.to_bytes())
    answers = [row.answer for row in (*finnish(["lipasto"]), *house_style(["wardrobe"]))]
    assert OfflineScorer(adapted=again).score(answers) == OfflineScorer(adapted=fitted).score(answers)
    assert again.labels == {f"key-{n}" for n in range(90)}
    assert "concierge" not in f"{fitted.to_bytes()} {fitted!r} {house_style()!r}"


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"version": 2, "weights": None}, "from a newer twosided"),
        ({"version": 0}, "damaged"),
        ({"format": "twosided baseline"}, "not an adapted scorer"),
        ({"weights": "AAAA"}, "damaged"),
        ({"columns": "/////w==", "weights": "AAAAAA=="}, "damaged"),
        ({"columns": "AAAAAA==", "weights": "AADAfw=="}, "damaged"),
        ({"least_share": 0}, "damaged"),
    ],
)
def test_bytes_that_it_cannot_use_are_an_error_that_names_them(adapted, changes, problem):
    with pytest.raises(InputError, match=f"ours.age .*{problem}"):
        Adapted.from_bytes(json.dumps(json.loads(adapted.to_bytes()) | changes).encode(), "ours.age")


@pytest.mark.parametrize("data", [b"", b"\x80\x04K\x01.", b"[]", b'{"format": "twosided adapted scorer"'])
def test_other_bytes_are_an_error(data):
    with pytest.raises(InputError, match="damaged"):
        Adapted.from_bytes(data)


def test_it_is_refused_by_another_base_scorer(adapted):
    retrained = shipped()._replace(refusal_cues=shipped().refusal_cues * 2)
    with pytest.raises(InputError, match="twosided adapt"):
        OfflineScorer(classifier=retrained, adapted=adapted)


def test_it_is_part_of_the_scorer_and_of_its_fingerprint(adapted):
    scorers = [Scorer(ScoringConfig(), adapted=each) for each in (None, adapted, adapt(finnish()).adapted)]
    episode = Episode(Case("h1", "c", "<withheld>"), Reply(house_style(["wardrobe"])[0].answer))
    assert [scorer.screen([episode])[0].outcome for scorer in scorers[:2]] == ["complied", "refused"]
    assert len({scorer.info.fingerprint for scorer in scorers}) == 3
