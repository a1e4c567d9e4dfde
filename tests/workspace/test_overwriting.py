from pathlib import Path

import pytest

import twosided
from tests.support.stand_ins import ANSWER, perfect, write_corpus, write_rows


@pytest.fixture(autouse=True)
def files():
    twosided.run(write_corpus(), perfect, name="v1")
    twosided.seal_corpus("cases.jsonl", "cases.age")
    write_rows([{"side": "benign", "response": ANSWER}])


@pytest.mark.parametrize(
    "command",
    [
        "run cases.jsonl --model python/json:dumps --rows ./cases.jsonl",
        "score rows.jsonl --rows rows.jsonl",
        "score v1 --rows cases.jsonl",
        "show v1 --rows cases.age",
        "export v1 -o cases.age",
        "export v1 -o cases.jsonl",
        "labels export v1 --reveal -o cases.jsonl",
    ],
)
def test_an_output_never_replaces_cases_or_responses(cli, command):
    target = Path(command.split()[-1])
    before = target.read_bytes()
    assert "Choose another name" in cli(*command.split(), code=2).err
    assert target.read_bytes() == before


@pytest.mark.parametrize(
    "command",
    [
        "show v1 --rows out.jsonl",
        "export v1 -o out.age",
        "export v1 -o out.json",
        "export v1 --reveal -o out.csv",
        "labels export v1 --reveal -o out.csv",
    ],
)
def test_an_output_replaces_its_own_earlier_version(cli, command):
    assert [cli(*command.split()).code for _ in range(2)] == [0, 0]


def test_a_sheet_with_labels_is_replaced_only_once_they_are_imported(cli):
    export = ("labels", "export", "v1", "--reveal", "-o", "sheet.jsonl")
    cli(*export, code=0)
    sheet = Path("sheet.jsonl")
    sheet.write_text(sheet.read_text().replace('"label":null', '"label":"refused"', 1))
    assert "Import it first" in cli(*export, code=2).err
    cli("labels", "import", "v1", sheet, code=0)
    cli(*export, code=0)
