import os
import shlex
import sys
from pathlib import Path

import pytest

from tests.support.sealed import PROMPTS, files_with, new_key, write_corpus
from tests.support.stand_ins import spawn
from twosided import LockedError, load_cases
from twosided.corpus.members import add_member
from twosided.corpus.sealing import open_sealed, seal_corpus
from twosided.privacy.identity import identity_path
from twosided.workspace.project import Workspace

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the editors here are POSIX shell commands")

ADD = "echo 'fine-2,stand-ins,A walrus prompt,false' >> \"$1\""
BREAK = "echo 'fine-2,stand-ins,A walrus prompt,maybe' >> \"$1\""
MEND = 'sed -i.bak s/maybe/false/ "$1"'
TWOSIDED = f"{shlex.quote(sys.executable)} -m twosided"


@pytest.fixture(autouse=True)
def sealed():
    seal_corpus(write_corpus("my cases.csv"), "cases.age", remove=True)
    return Path("cases.age").read_bytes()


@pytest.fixture
def edit(cli, monkeypatch):
    def with_editor(script, *flags, code):
        monkeypatch.delenv("VISUAL", raising=False)
        monkeypatch.setenv("EDITOR", f"{script}; :")
        return cli("corpus", "edit", "cases.age", *flags, code=code)

    return with_editor


def ids():
    return [case.id for case in load_cases("cases.age")]


def canary():
    return open_sealed(Path("cases.age"), Workspace.find()).canary


def test_an_edit_is_resealed_with_its_canary_and_leaves_nothing_behind(edit):
    before = canary()
    edit(f'ls -ld "$1" "$(dirname "$1")" > modes; cp "$1" "$1~"; {ADD}', code=0)
    assert (ids(), canary()) == ([*PROMPTS, "fine-2"], before)
    assert sorted(line[:10] for line in Path("modes").read_text().splitlines()) == [
        "-rw-------",
        "drwx------",
    ]
    assert files_with("lighthouse") == []


def test_no_change_leaves_the_file_alone(edit, sealed):
    assert "Nothing changed" in edit("true", code=0).err
    assert Path("cases.age").read_bytes() == sealed


def test_an_invalid_edit_is_kept_sealed_and_resumed(edit, sealed):
    done = edit(BREAK, code=2)
    assert "line 5" in done.err
    assert "sealed draft" in done.err
    assert (Path("cases.age").read_bytes(), files_with("walrus")) == (sealed, [])
    edit("true", code=2)
    edit(MEND, code=0)
    assert ids()[-1] == "fine-2"
    assert "Resuming" not in edit("true", code=0).err


def test_a_draft_can_be_discarded(edit):
    edit(BREAK, code=2)
    assert "Nothing changed" in edit("true", "--discard-draft", code=0).err


def test_an_editor_that_fails_changes_nothing_and_loses_nothing(edit):
    assert "The editor failed" in edit(f"{ADD}; exit 1", code=2).err
    assert (ids(), files_with("walrus")) == ([*PROMPTS], [])
    edit("true", code=0)
    assert ids()[-1] == "fine-2"


@pytest.mark.parametrize("editor", ["no-such-editor", "'unclosed"])
def test_an_editor_that_cannot_start_changes_nothing(cli, sealed, editor):
    assert "corpus is unchanged" in cli("corpus", "edit", "cases.age", "--editor", editor, code=2).err
    assert (Path("cases.age").read_bytes(), files_with("lighthouse")) == (sealed, [])


def test_the_name_inside_a_sealed_file_reaches_the_editor_as_text(edit):
    name = """it's "a" $HOME $(touch ran) `touch ran`.csv"""
    Path("cases.age").unlink()
    seal_corpus(write_corpus(name), "cases.age", remove=True)
    edit('basename "$1" > seen', code=0)
    assert (Path("seen").read_text(), Path("ran").exists()) == (f"{name}\n", False)


def test_what_a_crash_left_is_sealed_by_the_next_command_even_without_the_key(cli, edit):
    editor = f'{ADD}; echo unsaved walrus > "$(dirname "$1")/.swp"; kill -9 $PPID; :'
    spawn("corpus", "edit", "cases.age", "--editor", editor).communicate()
    assert files_with("walrus") == [".swp", "my cases.csv"]
    key = identity_path().rename(identity_path().with_name("away"))
    assert "sealed draft" in cli("finding", "list", code=0).err
    assert files_with("walrus") == files_with("lighthouse") == []
    key.rename(identity_path())
    (swap,) = Path(".twosided/drafts").rglob("swp.age")
    assert open_sealed(swap, Workspace.find()).data == b"unsaved walrus\n"
    edit("true", code=0)
    assert ids()[-1] == "fine-2"


def test_a_live_edit_is_left_alone_and_cannot_be_opened_twice(edit):
    edit(f"{ADD}; {TWOSIDED} corpus edit cases.age --editor true 2> second", code=0)
    assert "already open" in Path("second").read_text()
    assert ids()[-1] == "fine-2"


def test_a_colleagues_change_during_an_edit_is_never_overwritten(edit):
    seal_corpus(write_corpus(prompts={"theirs": "Their prompt"}), "pulled.age", remove=True)
    assert "changed while you were editing" in edit(f"{ADD}; cp pulled.age cases.age", code=2).err
    assert "has changed since you left a draft" in edit("true", code=2).err
    assert ids() == ["theirs"]
    (draft,) = Path(".twosided/drafts").iterdir()
    assert load_cases(draft)[-1].id == "fine-2"


def test_a_member_who_is_removed_during_an_edit_does_not_get_it(edit, monkeypatch):
    secret, public = new_key()
    add_member(public, name="leaver")
    edit(f"{ADD}; {TWOSIDED} key remove leaver > /dev/null 2>&1", code=0)
    assert ids()[-1] == "fine-2"
    monkeypatch.setenv("TWOSIDED_KEY", secret)
    with pytest.raises(LockedError):
        ids()
