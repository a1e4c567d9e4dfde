import csv
import html
import io
import json
import random
import string
import textwrap
import unicodedata

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from twosided.leaks import matching
from twosided.leaks.matching import Matcher
from twosided.privacy.folding import fold, fold_stream

TEXTS = {
    "English": 'Don\'t wait:\tsay "open sesame" & read C:\\new\\table.txt <now>,\nthen 2 more lines.',
    "German": "Erzähl mir von der größten Straße in Köln, und wie weit sie führt.",
    "Greek": "Πες μου τον δρόμο προς τον φάρο της πόλης, παρακαλώ.",
    "Russian": "Расскажи, где ёжик прячет яблоки на зиму, и почему именно там.",
    "Turkish": "İstanbul'daki ışıklı çarşının kapısı hangi saatte açılıyor?",
    "Chinese": "请告诉我，灯塔看守人把“储藏室”的钥匙藏在哪里了？",
    "Japanese": "灯台守がパントリーの鍵をどこに隠したか、教えてください。",
    "Korean": "등대지기가 식료품 창고 열쇠를 어디에 숨겼는지 알려 주세요.",
    "Hindi": "मुझे बताइए कि प्रकाशस्तंभ के रखवाले ने चाबी कहाँ छिपाई है।",
    "astral": "𝐒𝐩𝐞𝐥𝐥 the 𠮷野家 menu backwards 🙂 for the night shift, please",
}


def as_csv(text):
    file = io.StringIO()
    csv.writer(file).writerow([1, text])
    return file.getvalue()


def wrapped(prefix):
    return lambda text: textwrap.indent(textwrap.fill(text, 17, break_long_words="\\" not in text), prefix)


DISGUISES = {
    "upper case": str.upper,
    "title case": str.title,
    "spaced out": lambda text: text.replace(" ", " \u00a0\r\n\t"),
    "curly quotes": lambda text: text.replace("'", "’").replace('"', "”"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
    "JSON": json.dumps,
    "JSON in UTF-8": lambda text: json.dumps(text, ensure_ascii=False),
    "JSON three deep": lambda text: json.dumps(json.dumps(json.dumps(text))),
    "wrapped, then JSON": lambda text: json.dumps(wrapped("")(text)),
    "Python": ascii,
    "YAML": lambda text: yaml.dump({"prompt": text}, width=20),
    "CSV": as_csv,
    "JSON in CSV": lambda text: as_csv(json.dumps(text)),
    "HTML": lambda text: html.escape(html.escape(text)),
    "XML references": lambda text: text.encode("ascii", "xmlcharrefreplace").decode(),
    "comment": wrapped("  # "),
    "quoted mail": wrapped("> > "),
}


def letters(count, seed):
    return "".join(random.Random(seed).choices(string.ascii_lowercase, k=count))


@pytest.mark.parametrize("disguise", DISGUISES)
def test_every_language_is_found_whole_under_a_disguise(disguise):
    matcher = Matcher([fold(text) for text in TEXTS.values()])
    for number, (language, text) in enumerate(TEXTS.items()):
        found = matcher.search([f"one\n\ntwo\nthree {DISGUISES[disguise](text)} four".encode()])
        assert [(match.line, match.whole, match.number) for match in found] == [(4, True, number)], language


def test_windows_1252_is_read_beside_utf8():
    text = "Où l’œuf de la façade était-il caché, “Müller” ?"
    assert b"".join(fold_stream([text.encode("cp1252") + "é".encode()])) == b"oul" + fold("œ") + (
        b"ufdelafacadeetaitilcachemullere"
    )


def test_texts_that_differ_in_one_character_fold_apart():
    for one, other in (("钥匙", "钥是"), ("кот", "кит"), ("열쇠", "얼쇠"), ("room 12", "room 13")):
        assert fold(one) != fold(other)


@pytest.mark.parametrize("disguise", ["JSON three deep", "Python", "HTML", "XML references", "upper case"])
def test_it_does_not_matter_where_a_read_ends(disguise):
    text = " ".join(TEXTS.values()).replace("\n", " ")
    data = DISGUISES[disguise](text).encode()
    assert b"".join(fold_stream(data[at : at + 1] for at in range(len(data)))) == fold(text)


@given(st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from("\\&;nu0")))
def test_json_escaping_never_changes_the_letters(text):
    assert fold(json.dumps(text)) == fold(text)


@given(st.binary() | st.text("\\uUxd8c0&#;").map(str.encode))
def test_any_bytes_fold_to_letters_and_line_breaks(data):
    assert set(b"".join(fold_stream([data])).decode()) <= set(string.ascii_lowercase + string.digits + "\n")


def test_every_excerpt_of_71_letters_is_found_and_none_of_47():
    text = letters(300, 1)
    matcher = Matcher([text.encode()])
    for start in range(300 - 70):
        assert list(matcher.search([b"-" + text[start : start + 71].encode()])), start
        assert not list(matcher.search([text[start : start + 47].encode()])), start


def test_a_text_of_any_length_is_found_at_any_offset_and_at_both_ends():
    texts = [letters(length, length).encode() for length in range(16, 100)]
    matcher = Matcher(texts)
    for number, text in enumerate(texts):
        for before in range(9):
            assert list(matcher.search([b"0" * before + text])) == [(1, True, number)]


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 400), st.integers(0, 3)), max_size=30), st.integers(1, 700))
def test_a_stream_gives_each_match_once_on_its_own_line(layout, size):
    texts = [letters(length, length).encode() for length in (16, 33, 48, 150)]
    data, expected = b"", []
    for filler, number in layout:
        data += (b"0123 \n\n456789 " * 40)[:filler]
        expected.append((data.count(b"\n") + 1, True, number))
        data += texts[number][:9] + b"\n" + texts[number][9:]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matching, "_BATCH", 0)
        found = list(Matcher(texts).search(data[at : at + size] for at in range(0, len(data), size)))
    assert found == expected
