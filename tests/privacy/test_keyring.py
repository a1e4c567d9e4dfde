import json
import os
from pathlib import Path

import pytest

from tests.support.sealed import new_key, program
from twosided.errors import InputError, LockedError, StoreError
from twosided.privacy import age
from twosided.privacy.identity import ensure_identity, identity_path, load_identity
from twosided.privacy.keyring import Keyring, Member

PATH = Path("twosided.keys")


@pytest.fixture
def keyring():
    made = Keyring.generate(Member(str(ensure_identity().to_public())))
    made.save(PATH)
    return made


def test_a_new_key_is_private_and_comes_with_a_warning_about_losing_it(caplog):
    caplog.set_level("INFO")
    first = ensure_identity()
    assert str(ensure_identity()) == str(first)
    assert caplog.text.count("loses the stored text, but not the numbers") == 1
    assert os.name == "nt" or identity_path().stat().st_mode & 0o777 == 0o600


def test_a_missing_key_says_where_it_was_looked_for():
    with pytest.raises(LockedError, match=r"TWOSIDED_KEY or at .*key\.txt"):
        load_identity()


def test_a_mangled_key_is_not_repeated(monkeypatch):
    secret = new_key()[0]
    monkeypatch.setenv("TWOSIDED_KEY", secret[:-1])
    with pytest.raises(LockedError) as raised:
        load_identity()
    assert secret[20:40] not in str(raised.value)


def test_the_file_that_age_keygen_writes_is_a_key(monkeypatch):
    file = program("age-keygen").decode()
    monkeypatch.setenv("TWOSIDED_KEY", file)
    assert f"# public key: {load_identity().to_public()}" in file


def test_a_strangers_key_does_not_open_the_keyring(keyring):
    with pytest.raises(LockedError, match="not sealed for your key"):
        Keyring.open(PATH, age.Identity.generate())


def test_a_member_added_by_hand_is_noticed(keyring):
    file = json.loads(PATH.read_text())
    file["members"].append({"key": new_key()[1]})
    PATH.write_text(json.dumps(file))
    with pytest.raises(LockedError, match="not those it was sealed for"):
        Keyring.open(PATH, load_identity())


@pytest.mark.parametrize(("text", "problem"), [("<<<<<<< HEAD", "damaged"), ('{"format": 99}', "newer")])
def test_a_keyring_that_cannot_be_read_says_why(text, problem):
    PATH.write_text(text)
    with pytest.raises(LockedError, match=problem):
        Keyring.open(PATH, ensure_identity())


def test_any_cut_or_flipped_byte_of_a_sealed_file_is_an_error(keyring):
    sealed = keyring.seal(b"private " * 20_000)  # Three of age's blocks.
    header = sealed.index(b"\n", sealed.index(b"\n--- ") + 1) + 1
    after_one_block = header + 16 + 65_536 + 16
    for at in (*range(0, header + 40, 7), after_one_block, len(sealed) - 1):
        for damaged in (sealed[:at], sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :]):
            with pytest.raises((InputError, LockedError)):
                age.unseal(damaged, load_identity(), "cases.age")


def test_stored_text_opens_only_unaltered_and_in_its_own_place(keyring):
    blob = keyring.encrypt(b"private", "row/1")
    assert keyring.decrypt(blob, "row/1") == b"private"
    for damaged, place in ((blob, "row/2"), (blob[:-1], "row/1"), (blob[:8], "row/1")):
        with pytest.raises(StoreError):
            keyring.decrypt(damaged, place)


def test_rotation_closes_new_text_to_the_old_keys_and_keeps_the_hashes(keyring):
    leaver = Member(new_key()[1])
    before = keyring.with_member(leaver)
    after = before.without_member(leaver)
    assert after.decrypt(before.encrypt(b"old", "row"), "row") == b"old"
    assert after.digest("prompt") == before.digest("prompt")
    with pytest.raises(LockedError):
        before.decrypt(after.encrypt(b"new", "row"), "row")


def test_another_keyring_gives_other_hashes(keyring):
    assert Keyring.generate(keyring.members[0]).digest("prompt") != keyring.digest("prompt")
