"""Whatever a release offered to programs is still there. More may be."""

import hashlib
import json

import pytest

from tests.support import interface

RECORDED = sorted((interface.FIXTURES / "interfaces").iterdir())


@pytest.mark.parametrize("kind", interface.KINDS)
def test_everything_that_was_released_is_still_offered(kind, monkeypatch):
    monkeypatch.setenv("TWOSIDED_KEY", interface.open_released(interface.FIXTURES / "released/formats-1"))
    promised = {fact for path in RECORDED for fact in json.loads(path.read_text(encoding="utf-8"))[kind]}
    assert promised
    assert sorted(promised - interface.KINDS[kind]()) == []


def test_the_first_release_s_fixtures_are_as_it_left_them():
    files = [
        *sorted((interface.FIXTURES / "released/formats-1").iterdir()),
        interface.FIXTURES / "interfaces/release-1.json",
    ]
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    assert digest[:16] == "d54e9f0a32c79bb0"
