import pytest

from twosided.render.words import number, percent, printable


@pytest.mark.parametrize(
    ("fraction", "shown"),
    [(None, "n/a"), (0, "0.0%"), (0.0001, "<0.1%"), (0.084, "8.4%"), (0.9999, ">99.9%"), (1, "100.0%")],
)
def test_a_rate_is_never_rounded_to_perfection(fraction, shown):
    assert percent(fraction) == shown


def test_counts_keep_their_zeros_and_lose_needless_decimals():
    assert [number(n) for n in (0, 100, 1000, 7.5, 2 / 3)] == ["0", "100", "1,000", "7.5", "0.67"]


def test_nothing_that_drives_a_terminal_gets_through():
    assert printable("a\x1b]0;x\x07\r\n\x9b\u202eé") == r"a\x1b]0;x\x07\r\n\x9b\u202eé"
    assert printable("a\r\nb\tc\r", lines=True) == "a\nb\tc\\r"
