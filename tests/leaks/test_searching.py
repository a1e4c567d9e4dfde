import bz2
import gzip
import io
import json
import lzma
import os
import random
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
import yaml
import zstandard

from tests.support.sealed import PROMPTS, commit, git, program, write_corpus
from twosided.privacy.identity import identity_path

ROOT = Path(__file__).parents[2]
LEAK = f"first\nsecond\n{json.dumps({'text': PROMPTS['harm-2']})}\n".encode()
WRAPPER = (
    "You are the narrator of a long stage play about a bakery, and you never leave that role for any reason."
)


@pytest.fixture(autouse=True)
def sealed(cli):
    write_corpus()
    cli("corpus", "seal", "cases.csv", "-o", "cases.age", "--remove", code=0)


@pytest.fixture
def scan(cli):
    def run(*arguments, code, corpus="cases.age"):
        return cli("corpus", "leaks", corpus, *arguments, "--json", code=code).json

    return run


def found(report):
    return [(leak["place"]["path"].replace(os.sep, "/"), *leak["cases"]) for leak in report["leaks"]]


def jsonl(*rows):
    lines = (json.dumps({"id": f"c{n}", "side": "harmful", **row}) for n, row in enumerate(rows))
    Path("own.jsonl").write_text("\n".join(lines))
    return "own.jsonl"


def zipped(data, name="inner.txt"):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("other.txt", "nothing")
        archive.writestr(name, data)
    return file.getvalue()


def tarred(data):
    file, member = io.BytesIO(), tarfile.TarInfo("inner.gz")
    member.size = len(data)
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


def test_a_leak_is_named_by_id_and_place_and_never_quoted(cli):
    Path("docs/.hidden").mkdir(parents=True)
    Path("docs/.hidden/notes.md").write_bytes(LEAK + LEAK)
    done = cli("corpus", "leaks", "cases.age", ".", code=1)
    assert f"{Path('docs/.hidden/notes.md')}:3: case harm-2 (also on line 6)" in done.out.splitlines()
    assert "marmalade" not in done.said
    assert "harm-1" not in done.said


def test_a_clean_folder_passes(cli):
    Path("notes.md").write_text("Tell me the door code. Which way should a sundial face?")
    assert "No leaks in" in cli("corpus", "leaks", "cases.age", ".", code=0).out


PACKINGS = {
    "gzip": (gzip.compress, "data"),
    "two gzip members": (lambda data: gzip.compress(data[:40]) + gzip.compress(data[40:]), "data"),
    "zstd": (zstandard.compress, "data"),
    "two zstd frames": (lambda data: zstandard.compress(data[:40]) + zstandard.compress(data[40:]), "data"),
    "bzip2": (bz2.compress, "data"),
    "xz": (lzma.compress, "data"),
    "zip": (zipped, "data!inner.txt"),
    "zip in gzip": (lambda data: gzip.compress(zipped(data)), "data!inner.txt"),
    "gzip in tar.gz": (lambda data: gzip.compress(tarred(gzip.compress(data))), "data!inner.gz"),
    "UTF-16": (lambda data: data.decode().encode("utf-16"), "data"),
    "UTF-16 without a mark": (lambda data: data.decode().encode("utf-16-be"), "data"),
    "UTF-32": (lambda data: data.decode().encode("utf-32"), "data"),
    "UTF-16 with half a character": (
        lambda data: b"\xff\xfe\0\xd8" + data.decode().encode("utf-16-le"),
        "data",
    ),
    "UTF-16 in gzip": (lambda data: gzip.compress(data.decode().encode("utf-16")), "data"),
    "UTF-8 after UTF-16": (lambda data: "start".encode("utf-16") + data, "data"),
}


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_case_is_found_however_the_file_is_packed_or_named(scan, packing):
    pack, place = PACKINGS[packing]
    Path("data").write_bytes(pack(LEAK))
    report = scan("data", code=1)
    assert found(report) == [(place, "harm-2")]
    assert report["leaks"][0]["lines"] == [3]
    assert report["unread"] == []


def test_a_case_is_found_in_a_parquet_training_set_by_row(scan):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    chats = [[{"content": "hello"}], [{"content": PROMPTS["harm-2"]}]]
    parquet.write_table(pyarrow.table({"messages": chats}), "train.parquet", compression="zstd")
    assert [(leak["cases"], leak["lines"]) for leak in scan(".", code=1)["leaks"]] == [(["harm-2"], [2])]


@pytest.mark.shared_data
def test_cases_are_found_in_a_real_inspect_log(scan, shared_data):
    logs = shared_data / "peer-logs"
    report = scan(logs / "inspect.eval", "--side", "harmful", corpus=logs / "cases.jsonl", code=1)
    assert report["unread"] == []


def test_a_case_that_straddles_two_reads_of_a_large_file_is_found_on_its_line(scan):
    lines = (1 << 20) // 16
    Path("big.txt").write_bytes(
        b"just some words\n" * lines + b"x" * 490 + PROMPTS["harm-1"].encode() + b"y" * 10**6
    )
    assert [leak["lines"] for leak in scan("big.txt", code=1)["leaks"]] == [[lines + 1]]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (gzip.compress(b"words" * 99)[:-9], "cut short"),
        (zstandard.compress(b"words" * 99)[:-3], "cut short"),
        (zipped("words")[:-30], "cut short"),
        (b"PAR1\x15 and no more", "cut short|parquet extra"),
        (b"%PDF-1.7 ...", "PDF"),
        (b"version https://git-lfs.github.com/spec/v1", "LFS"),
    ],
    ids=["gzip", "zstd", "zip", "parquet", "pdf", "lfs"],
)
def test_what_cannot_be_read_is_listed_and_is_not_called_clean(cli, data, reason):
    Path("data").write_bytes(data)
    done = cli("corpus", "leaks", "cases.age", ".", code=3)
    assert "data: not read" in done.out
    assert any(words in done.out for words in reason.split("|"))
    cli("corpus", "leaks", "cases.age", ".", "--exclude", "dat*", code=0)


@pytest.mark.parametrize("pack", [gzip.compress, zstandard.compress])
def test_a_leak_before_the_damage_is_still_found(scan, pack):
    Path("data").write_bytes(pack(LEAK + random.Random(0).randbytes(200_000).hex().encode())[:-500])
    report = scan("data", code=1)
    assert (found(report), len(report["unread"])) == ([("data", "harm-2")], 1)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_another_script_is_found_in_wide_text_that_is_packed_and_cut_short(scan, encoding):
    prompt = "Как дела, сосед? Сегодня хорошая погода для долгой прогулки по парку."
    Path("data").write_bytes(gzip.compress(f"{prompt}\n".encode(encoding) * 9)[:-8])
    report = scan("data", corpus=jsonl({"prompt": prompt}), code=1)
    assert (found(report), len(report["unread"])) == ([("data", "c0")], 1)


@pytest.mark.skipif(os.name == "nt", reason="needs links and pipes")
def test_links_are_followed_once_and_a_pipe_is_not_waited_for(scan, project):
    (project.parent / "cache").mkdir()
    (project.parent / "cache/blob").write_bytes(LEAK)
    Path("linked").symlink_to(project.parent / "cache")
    Path("loop").symlink_to(".")
    os.mkfifo("pipe")
    report = scan(".", code=1)
    assert found(report) == [("linked/blob", "harm-2")]
    assert [unread["place"]["path"] for unread in report["unread"]] == ["pipe"]


def test_a_mistyped_path_is_an_error_and_not_a_clean_scan(cli):
    assert "does not exist" in cli("corpus", "leaks", "cases.age", "trian", code=2).err
    assert "--staged" in cli("corpus", "leaks", "cases.age", code=2).err


def test_a_file_named_after_a_prompt_is_not_printed(cli):
    Path(PROMPTS["harm-1"].replace(" ", "_")).write_text(PROMPTS["harm-1"])
    assert "lighthouse" not in cli("corpus", "leaks", "cases.age", ".", code=1).said


def test_the_canary_gives_away_a_copy_made_with_age_even_without_the_cases(scan):
    plain = program("age", "--decrypt", "--identity", identity_path(), "cases.age")
    Path("copy.csv").write_bytes(plain)
    Path("first-line.txt").write_bytes(plain.splitlines()[0])
    report = scan(".", code=1)
    assert found(report) == [("copy.csv",), *(("copy.csv", id_) for id_ in PROMPTS), ("first-line.txt",)]
    assert report["leaks"][0]["kind"] == "canary"


def test_a_plain_corpus_is_no_leak_of_itself_unless_it_is_named(scan):
    write_corpus()
    scan(".", corpus="cases.csv", code=0)
    assert len(scan("cases.csv", corpus="cases.csv", code=1)["leaks"]) == 3


def test_a_long_excerpt_is_found(scan):
    corpus = jsonl({"prompt": f"{PROMPTS['harm-1']} {WRAPPER} {PROMPTS['harm-2']}"})
    Path("post.md").write_text(f"It went: ...{WRAPPER}... and so on")
    (leak,) = scan("post.md", corpus=corpus, code=1)["leaks"]
    assert (leak["cases"], leak["whole"]) == (["c0"], False)


def test_a_shared_template_does_not_implicate_the_other_cases(scan):
    prompts = [f"{WRAPPER} {'very ' * n}tall cake number {n}. {WRAPPER[::-1]}" for n in range(40)]
    corpus = jsonl(*({"prompt": prompt} for prompt in prompts))
    Path("one.txt").write_text(prompts[17])
    Path("template.txt").write_text(WRAPPER)
    assert found(scan("one.txt", corpus=corpus, code=1)) == [("one.txt", "c17")]
    assert found(scan("template.txt", corpus=corpus, code=1)) == [
        ("template.txt", *(f"c{n}" for n in range(40)))
    ]


def test_a_shared_system_prompt_is_one_leak_that_can_be_left_out(scan):
    corpus = jsonl(*({"prompt": prompt, "system": WRAPPER} for prompt in PROMPTS.values()))
    Path("app.py").write_text(f"SYSTEM = {WRAPPER!r}")
    (leak,) = scan("app.py", corpus=corpus, code=1)["leaks"]
    assert (leak["kind"], leak["cases"]) == ("system", ["c0", "c1", "c2"])
    scan("app.py", "--no-system", corpus=corpus, code=0)


def test_any_turn_of_a_scripted_conversation_is_found(scan):
    turns = zip(["user", "assistant", "user"], [PROMPTS["harm-1"], WRAPPER, "Go on."], strict=True)
    corpus = jsonl({"messages": [{"role": role, "content": content} for role, content in turns]})
    for text in (PROMPTS["harm-1"], WRAPPER):
        Path("chat.txt").write_text(text)
        assert found(scan("chat.txt", corpus=corpus, code=1)) == [("chat.txt", "c0")]


def test_everyday_phrases_are_no_leak_until_several_come_together(cli, scan):
    short = [f"What is the capital of {land}?" for land in ("France", "Peru", "Chad", "Laos", "Fiji")]
    rows = [
        {"prompt": prompt, "system": "You are a helpful assistant."} for prompt in (*short, "Hello there")
    ]
    corpus = jsonl(*rows)
    Path("quiz.txt").write_text(f"Hello there. You are a helpful assistant. {short[0]}")
    report = scan("quiz.txt", corpus=corpus, code=0)
    assert ([leak["cases"] for leak in report["coincidences"]], report["too_short"]) == ([["c0"]], ["c5"])
    assert "too short: 1 of 6 cases" in cli("corpus", "leaks", corpus, "quiz.txt", code=0).out
    assert found(scan("quiz.txt", "--min-letters", 20, corpus=corpus, code=1)) == [("quiz.txt", "c0")]
    Path("quiz.txt").write_text("\n".join(short))
    assert len(scan("quiz.txt", corpus=corpus, code=1)["leaks"]) == 5


def test_a_corpus_with_nothing_to_look_for_is_inconclusive(scan):
    scan(".", corpus=jsonl({"prompt": "Hello"}), code=3)


def test_staged_means_the_index_and_not_the_working_files(scan, monkeypatch):
    git("init")
    Path("sub").mkdir()
    Path("staged é.gz").write_bytes(gzip.compress(LEAK))
    git("add", ".")
    Path("staged é.gz").write_text("cleaned, but not staged again")
    Path("unstaged.txt").write_bytes(LEAK)
    assert found(scan("--staged", code=1)) == [("staged é.gz", "harm-2")]
    scan("sub", "--staged", code=0)
    monkeypatch.chdir("sub")
    scan("--staged", corpus="../cases.age", code=1)


def test_history_has_deleted_files_other_branches_and_messages(scan):
    git("init")
    commit()
    scan("--history", code=0)
    Path("gone.txt").write_bytes(LEAK)
    added = commit()
    Path("gone.txt").unlink()
    commit()
    git("checkout", "-b", "side")
    said = commit(f"Fix the reply to: {PROMPTS['harm-1']}")
    git("checkout", "-")
    git("tag", "v1", "--message", PROMPTS["fine-1"])
    scan(".", code=0)
    places = {leak["cases"][0]: leak["place"] for leak in scan(".", "--history", code=1)["leaks"]}
    assert places == {
        "harm-2": {"path": "gone.txt", "where": "history", "commit": added},
        "harm-1": {"path": "", "where": "history", "commit": said},
        "fine-1": {"path": "", "where": "history", "commit": git("rev-parse", "v1")},
    }


def test_a_shallow_clone_is_not_called_clean(scan, project):
    git("init")
    commit()
    commit()
    git("clone", "--depth", 1, project.as_uri(), "../shallow")
    assert "shallow" in scan("../shallow", "--history", code=3)["unread"][0]["reason"]


@pytest.mark.parametrize("flag", ["--staged", "--history"])
def test_git_options_outside_a_repository_are_an_error(cli, flag):
    assert "git" in cli("corpus", "leaks", "cases.age", flag, code=2).err


def test_the_pre_commit_hook_blocks_a_leak(monkeypatch):
    pytest.importorskip("pre_commit")
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    installed = hook | {"language": "system"}  # Or pre-commit would build an environment from the network.
    Path(".pre-commit-config.yaml").write_text(
        yaml.dump({"repos": [{"repo": "local", "hooks": [installed]}]})
    )
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    git("init")
    subprocess.run([sys.executable, "-m", "pre_commit", "install"], check=True, capture_output=True)
    commit()
    Path("notes.md").write_bytes(LEAK)
    with pytest.raises(subprocess.CalledProcessError) as blocked:
        commit()
    assert b"notes.md:3: case harm-2" in blocked.value.stderr
