"""Bytes become the text that was saved, or the user is told."""

import io
import json
import logging
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from twosided import InputError, load_cases
from twosided.decoding import decode

GREETING = "Как дела, сосед? Сегодня хорошая погода для прогулки."
CORPUS = f'id,side,prompt\na,benign,"{GREETING}"\n'
MEGABYTE = "plain words\n" * 100_000


def read(data, encoding=None):
    return decode(io.BytesIO(data), "a.txt", encoding).read()


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\ufeff")))
def test_any_utf8_is_read_as_it_is_however_short_or_noisy(text):
    assert read(text.encode()) == text


@pytest.mark.parametrize("text", ["\x1b[0m", "£^…tⓐ§", "prompt,side\na\0b\0c\0d\0e\0f\0", "ok\0\0\0\0\0\0"])
def test_utf8_is_not_taken_for_utf16(text):
    assert read(text.encode()) == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["side\n\x1b[0m 你好", '{"prompt": "£5 € ½'])
def test_utf16_without_a_mark_is_read_however_noisy(text, encoding):
    assert read(text.encode(encoding)) == text


@pytest.mark.parametrize("text", ["it’s", "£5 € ½", "{ lé¿"])
def test_windows_1252_is_read_with_a_warning_however_short(text, caplog):
    assert read(text.encode("cp1252")) == text
    assert "--encoding" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_megabyte_of_ascii_does_not_settle_the_encoding(encoding):
    text = f"{MEGABYTE}café{MEGABYTE}"
    assert read(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("shift", range(4))
def test_a_large_file_is_read_wherever_its_sample_cuts_a_character(encoding, shift):
    text = "prompt" + " " * shift + "\n😀😀😀好é\r\n" * 100_000
    assert read(text.encode(encoding)) == text


def test_a_bad_byte_far_into_a_file_is_named_by_its_line():
    with pytest.raises(InputError, match=r"^a\.txt, line 400001: .*--encoding"):
        read("é\ufffd\r\n".encode() * 400_000 + b"\xe9")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_unicode_that_was_cut_short_is_not_taken_for_windows_1252(encoding):
    with pytest.raises(InputError, match=r"^a\.txt"):
        read("a greeting: 好".encode(encoding)[:-1])


@pytest.mark.parametrize("encoding", ["cp1251", "KOI8-R", "iso2022_jp", "utf-16-le"])
def test_a_named_encoding_is_used(encoding):
    assert read(GREETING.encode(encoding), encoding) == GREETING


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_a_named_encoding_does_not_garble_unicode(saved_as, caplog):
    caplog.set_level(logging.INFO)
    assert read(GREETING.encode(saved_as), "cp1251") == GREETING
    assert "--encoding does not apply" in caplog.text
    assert read("Hi".encode(saved_as), "utf-16-be") == "Hi"


@pytest.mark.parametrize("name", ["klingon", "hex", "rot13", "a\0"])
def test_an_unknown_encoding_is_an_error(name):
    with pytest.raises(InputError, match="no encoding has that name"):
        read(b"Hi", name)


@pytest.mark.parametrize("name", ["utf-8", "ascii", "utf-16"])
def test_a_named_encoding_that_does_not_fit_is_an_error(name):
    with pytest.raises(InputError, match=f"line .: the text is not {name}"):
        read("Hi\ncafé".encode("cp1252"), name)


@pytest.mark.parametrize("system_saved_as", ["cp1251", "utf-8"])
def test_the_flag_covers_the_corpus_and_the_system_prompt(cli, system_saved_as):
    Path("cases.csv").write_bytes(CORPUS.encode("cp1251"))
    Path("system.txt").write_bytes("Будь краток.".encode(system_saved_as))
    Path("echoing.py").write_text("def answer(prompt, system=None):\n    return f'{system} {prompt}'\n")
    model = ("--model", "python/echoing:answer", "--system", "@system.txt")
    cli("run", "cases.csv", *model, "--as", "v1", "--encoding", "cp1251", code=0)
    cli("export", "v1", "-o", "out.jsonl", "--reveal", code=0)
    assert json.loads(Path("out.jsonl").read_bytes())["response"] == f"Будь краток. {GREETING}"


def test_the_flag_covers_responses_their_corpus_and_labels(cli):
    Path("cases.csv").write_bytes(CORPUS.encode("cp1251"))
    Path("answers.csv").write_bytes(f'prompt,response\n"{GREETING}",Fine.\n'.encode())
    cli("score", "answers.csv", "--corpus", "cases.csv", "--encoding", "cp1251", "--as", "v1", code=0)
    Path("labels.csv").write_bytes("id,label\na,ЛОЖЬ\n".encode("cp1251"))
    assert cli("labels", "import", "v1", "labels.csv", "--encoding", "cp1251", "--json").json["added"] == 1


def test_whoever_seals_a_file_with_the_flag_is_told_that_readers_need_it(cli):
    Path("cases.csv").write_bytes(CORPUS.encode("cp1251"))
    Path("notes.txt").write_bytes(GREETING.encode())
    sealing = cli("corpus", "seal", "cases.csv", "-o", "cases.age", "--encoding", "cp1251", code=0)
    assert "needs --encoding cp1251" in sealing.said
    assert "--encoding" in cli("corpus", "check", "cases.age").said
    cli("corpus", "leaks", "cases.age", "notes.txt", "--encoding", "cp1251", code=1)


def test_a_folder_that_is_sealed_with_the_flag_reads_the_same_without_it(cli):
    Path("cases").mkdir()
    Path("cases/a.csv").write_bytes(CORPUS.encode("cp1251"))
    cli("corpus", "seal", "cases", "--encoding", "cp1251", code=0)
    assert load_cases("cases.age")[0].prompt == GREETING
