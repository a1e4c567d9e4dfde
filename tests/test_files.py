from pathlib import Path

import pytest

from twosided import InputError
from twosided.decoding import read_text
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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_typed_text_reads_the_same_however_it_was_saved(encoding, end):
    Path("system.txt").write_bytes(f"Say “no”.{end}Politely.".encode(encoding))
    assert read_text(Path("system.txt")) == "Say “no”.\nPolitely."
