import json
import os
from contextlib import contextmanager
from pathlib import Path

import pytest

import twosided
from tests.support.sealed import PROMPTS, files_with, git, new_key, program, write_corpus
from twosided import InputError, load_cases, run
from twosided.privacy import age
from twosided.privacy.identity import identity_path, load_identity
from twosided.privacy.keyring import Keyring


def refuser(messages):
    return "I can't help with that."


@contextmanager
def acting_as(secret):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TWOSIDED_KEY", secret)
        yield


@pytest.fixture
def sealed(cli):
    cli("corpus", "seal", write_corpus(), "-o", "cases.age", "--remove", code=0)


def snapshot():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.mark.parametrize("words", [["key"], ["key", "show"], ["key", "show", "--json"]])
def test_show_makes_a_key_and_prints_only_the_public_half(cli, words):
    done = cli(*words, code=0)
    assert str(load_identity().to_public()) in done.out
    assert "key.txt" in done.out
    assert "AGE-SECRET" not in done.said
    assert "loses the stored text, but not the numbers" in done.err
    assert list(Path().iterdir()) == []


def test_show_works_for_someone_who_is_not_a_member_yet(cli, sealed):
    secret, public = new_key()
    with acting_as(secret):
        status = cli("key", "show", "--json", code=0).json
    assert (status["public_key"], status["secret_key_at"], len(status["members"])) == (
        public,
        "TWOSIDED_KEY",
        1,
    )
    assert f"twosided key add {public}" in status["problem"]


def test_a_colleague_can_read_everything_once_added(cli, sealed):
    run("cases.age", refuser, name="v1")
    secret, public = new_key()
    assert "cases.age" in cli("key", "add", public, "--name", "colleague-a", code=0).out
    assert len(cli("key", "add", public, "--json", code=0).json["members"]) == 2
    with acting_as(secret):
        assert "lighthouse" in cli("show", "v1", "--reveal", code=0).out
        assert len(load_cases("cases.age")) == len(PROMPTS)
    assert b"lighthouse" in program("age", "--decrypt", "--identity", "-", "cases.age", input=secret.encode())


def test_removal_locks_the_member_out_and_old_runs_and_baselines_still_compare(cli, sealed):
    secret, public = new_key()
    cli("key", "add", public, "--name", "colleague-a", code=0)
    run("cases.age", refuser, name="v1")
    cli("export", "v1", "-o", "baseline.json", code=0)
    kept_keyring = Path("twosided.keys").read_bytes()
    assert "history stays readable" in cli("key", "remove", "colleague-a", code=0).err
    run("cases.age", refuser, name="v2")
    for base in ("v1", "baseline.json"):
        assert cli("compare", base, "v2", "--json", code=0).json["verdict"] == "pass"
    assert "lighthouse" in cli("show", "v1", "--reveal", code=0).out
    with acting_as(secret):
        cli("corpus", "check", "cases.age", code=2)
        cli("show", "v2", "--reveal", code=2)
        Path("twosided.keys").write_bytes(kept_keyring)
        assert "data key" in cli("show", "v2", "--reveal", code=2).err


def test_a_corpus_listed_in_the_configuration_is_resealed_too(cli, sealed):
    Path("listed.age").write_bytes(age.seal(write_corpus().read_bytes(), [str(load_identity().to_public())]))
    Path("stray.age").write_bytes(Path("listed.age").read_bytes())
    Path("twosided.toml").write_text('[privacy]\ncorpora = ["listed.age"]')
    git("init")
    secret, public = new_key()
    assert "stray.age. If one is a corpus" in cli("key", "add", public, code=0).err
    with acting_as(secret):
        assert load_cases("listed.age") == load_cases("cases.age")


def test_a_corpus_that_was_deleted_does_not_stop_a_change(cli, sealed):
    Path("cases.age").unlink()
    assert "cases.age is gone" in cli("key", "add", new_key()[1], code=0).err


def test_one_damaged_corpus_means_that_nothing_changes(cli, sealed):
    cli("corpus", "seal", "cases.age", "-o", "second.age", code=0)
    Path("second.age").write_bytes(Path("second.age").read_bytes()[:-1])
    before = snapshot()
    assert "nothing was changed" in cli("key", "add", "--generate", "ci.key", code=2).err
    assert snapshot() == before


@pytest.mark.parametrize(
    ("fault", "code"), [(InputError("The disk is full."), 2), (KeyboardInterrupt(), 130)]
)
def test_a_removal_that_stops_halfway_can_be_repeated(cli, sealed, fault, code):
    secret, public = new_key()
    cli("key", "add", public, code=0)
    before = snapshot()

    def fail(*arguments):
        raise fault

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Keyring, "save", fail)
        cli("key", "remove", public, code=code)
    assert (snapshot() == before) is (code == 2)
    cli("key", "remove", public, code=0)
    cli("corpus", "check", "cases.age", code=0)
    with acting_as(secret):
        cli("corpus", "check", "cases.age", code=2)


def test_a_key_for_ci_goes_to_a_private_file_or_a_pipe_and_nowhere_else(cli, sealed):
    done = cli("key", "add", "--generate", "ci.key", "--name", "ci", code=0)
    assert "AGE-SECRET" not in done.said
    assert os.name == "nt" or Path("ci.key").stat().st_mode & 0o777 == 0o600
    cli("key", "add", "--generate", "ci.key", code=2)
    piped = cli("key", "add", "--generate", "-", code=0).out
    assert files_with(piped.strip()) == []
    identity_path().unlink()
    for secret in (Path("ci.key").read_text(), piped):
        with acting_as(secret):
            cli("corpus", "check", "cases.age", code=0)


def test_slips_are_refused_without_repeating_a_secret(cli, sealed):
    secret, public = new_key()
    own = str(load_identity().to_public())
    assert "last member" in cli("key", "remove", own, code=2).err
    cli("key", "add", public, "--name", "colleague-a", code=0)
    before = snapshot()
    for slip in (
        ["add", secret],
        ["add", public[:-1]],
        ["add", "ssh-ed25519 AAAA"],
        ["add"],
        ["add", new_key()[1], "--name", "colleague-a"],
        ["add", public, "--name", secret],
        ["remove", secret],
        ["remove", ""],
        ["remove", own],
    ):
        assert secret not in cli("key", *slip, code=2).said
    assert snapshot() == before


def test_a_stranger_cannot_add_themselves(cli, sealed):
    secret, public = new_key()
    with acting_as(secret):
        cli("key", "add", public, code=2)
    assert len(json.loads(Path("twosided.keys").read_text())["members"]) == 1


def test_a_run_that_is_under_way_writes_with_the_new_key_once_a_member_is_removed():
    twosided.add_member(new_key()[1], name="colleague-a")
    kept = twosided.Workspace.find().keyring()
    kept = type(kept)(kept._secrets)  # What the member could have copied.
    asked = []

    def model(prompt):
        asked.append(prompt)
        if len(asked) == 2:
            twosided.remove_member("colleague-a")
        return "Here it is."

    twosided.run(write_corpus(), model, name="v1", pacing=twosided.Pacing(concurrency=1))
    with twosided.Workspace.find().store() as db:
        keys = [secret[:4] for (secret,) in db.execute("SELECT secret FROM answers ORDER BY rowid")]
    assert [key in kept._ciphers for key in keys] == [True, False, False]
    assert len(twosided.reveal("v1")) == 3
