from pathlib import Path

import pytest

from twosided import InputError
from twosided.files import write_file


def test_a_failed_write_leaves_the_old_file_and_no_litter():
    def failing():
        yield b"half"
        raise OSError(28, "No space left on device")

    path = Path("baseline.json")
    path.write_text("old")
    with pytest.raises(InputError, match="No space left"):
        write_file(path, failing())
    assert [(p.name, p.read_text()) for p in Path().iterdir()] == [("baseline.json", "old")]


def test_a_file_that_must_be_new_never_replaces_one():
    write_file(Path("key"), "first", replace=False)
    with pytest.raises(FileExistsError):
        write_file(Path("key"), "second", replace=False)
    assert Path("key").read_text() == "first"
