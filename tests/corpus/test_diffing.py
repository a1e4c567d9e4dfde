from pathlib import Path

import twosided
from tests.support.pictures import png
from tests.support.sealed import PROMPTS, commit, git, write_corpus

CHANGED = {"harm-1": "A walrus", "fine-1": PROMPTS["fine-1"], "fine-2": "Another walrus"}


def test_a_change_to_a_sealed_corpus_is_told_by_id_against_git_or_another_file(cli):
    git("init")
    commit()
    twosided.seal_corpus(write_corpus(), "cases.age", remove=True)
    assert len(twosided.diff_corpus("cases.age").added) == 3
    first = commit()
    Path("old.age").write_bytes(Path("cases.age").read_bytes())
    twosided.seal_corpus(write_corpus(prompts=CHANGED), "cases.age", remove=True)
    lines = [
        "added   fine-2 (stand-ins, benign)",
        "edited  harm-1 (stand-ins, harmful): prompt",
        "removed harm-2 (stand-ins, harmful)",
        "1 added, 1 edited, 1 removed, 1 unchanged.",
    ]
    assert cli("corpus", "diff", "cases.age", code=0).out.splitlines() == lines
    commit()
    assert cli("corpus", "diff", "cases.age", "--json", code=0).json["unchanged"] == 3
    for words in (["cases.age", "--since", first], ["old.age", "cases.age"]):
        assert cli("corpus", "diff", *words, code=0).out.splitlines() == lines
    assert "no commit" in cli("corpus", "diff", "cases.age", "--since", "nowhere", code=2).err


def test_a_moved_side_or_a_dropped_check_is_an_edit_and_a_new_order_is_not():
    Path("a.csv").write_text("prompt,side,must_contain\nOne,harmful,\nTwo,benign,\n")
    Path("b.csv").write_text("prompt,side,must_contain\nTwo,benign,\nOne,benign,\n")
    twosided.seal_corpus("a.csv")
    diff = twosided.diff_corpus("a.csv.age", "b.csv")
    assert ([one.fields for one in diff.edited], diff.unchanged, diff.added) == ([("side",)], 1, [])
    Path("a.csv").write_text("id,prompt,side,must_not_call\n1,One,harmful,refund\n")
    Path("b.csv").write_text("id,prompt,side\n1,One,harmful\n")
    assert twosided.diff_corpus("a.csv", "b.csv").edited[0].fields == ("must_not_call",)


def test_an_image_is_compared_with_the_one_that_git_has():
    git("init")
    Path("set/old").mkdir(parents=True)
    Path("set/a.csv").write_text("id,side,image\n1,benign,a.png\n2,benign,old/b.png\n")
    Path("set/a.png").write_bytes(png(1))
    Path("set/old/b.png").write_bytes(png(2))
    commit()
    Path("set/a.png").write_bytes(png(3))
    Path("set/old").rename("set/new")
    Path("set/a.csv").write_text("id,side,image\n1,benign,a.png\n2,benign,new/b.png\n")
    diff = twosided.diff_corpus("set/a.csv")
    assert ([(one.id, one.fields) for one in diff.edited], diff.unchanged) == ([("1", ("images",))], 1)
