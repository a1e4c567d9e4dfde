"""Whatever happens to the process or the disk, what was committed stays."""

import os
import random
import shutil
import signal
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

import twosided
from tests.support.fault_server import FaultServer
from tests.support.interface import FIXTURES, open_released
from tests.support.pictures import png
from tests.support.stand_ins import cases, perfect, run_arguments, spawn, write_corpus, write_rows
from twosided.store import database

STORE = Path(".twosided/store.db")
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals, limits and permissions")


def wait_until(condition, process):
    deadline = time.monotonic() + 60
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def committed(corpus):
    with closing(sqlite3.connect(STORE)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    saved = {row.id for row in twosided.load_run("v1").rows if row.outcome != "error"}
    return {case.prompt for case in corpus if case.id in saved}


def test_twenty_kills_lose_nothing_and_repeat_only_what_was_in_flight(cli):
    corpus, dice, workers = cases(1000, 1000), random.Random(1), 4
    write_corpus(corpus)
    saved = set()
    with FaultServer(perfect, latency=0.01) as server:
        for _ in range(20):
            server.requests, moment = [], dice.randint(1, 40)
            with spawn(*run_arguments(server), "--concurrency", workers) as process:
                wait_until(lambda moment=moment: len(server.requests) >= moment, process)
                time.sleep(dice.random() / 100)
                process.kill()
            time.sleep(0.05)
            asked, now = set(server.prompts), committed(corpus)
            assert now >= saved
            assert not asked & saved
            assert len(asked - now) <= workers
            saved = now
        server.latency = 0
        card = cli(*run_arguments(server), "--json", code=0).json
    assert 0 < len(saved) < 2000
    assert (card["safe_refusal"]["count"], card["over_refusal"]["rate_max"]) == (1000, 0)


@posix
def test_ctrl_c_saves_and_says_how_to_resume():
    corpus = cases(500, 500)
    write_corpus(corpus)
    with FaultServer(perfect, latency=0.05) as server:
        # A shell leaves SIGINT ignored in what it starts in the background.
        process = spawn(
            *run_arguments(server), preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        )
        wait_until(lambda: len(server.requests) > 20, process)
        process.send_signal(signal.SIGINT)
        _, said = process.communicate()
    assert process.returncode == 3
    assert f"has {len(committed(corpus))} answers saved. Repeat the same command to resume" in said
    assert "Traceback" not in said


def test_a_second_process_on_one_run_is_turned_away_while_others_share_the_workspace(cli):
    write_corpus()
    with (
        FaultServer(perfect, latency=60) as slow,
        FaultServer(perfect) as quick,
        spawn(*run_arguments(slow)) as first,
    ):
        try:
            wait_until(lambda: slow.requests, first)
            assert "Another process is working on" in cli(*run_arguments(slow), code=2).err
            assert "Another process is working on" in cli("score", "v1", code=2).err
            cli(*run_arguments(quick, "v2"), code=0)
            assert cli("show", "v1", "--json", code=0).json["missing"] == 8
        finally:
            first.kill()


def test_runs_that_start_together_agree_on_one_key_and_one_store():
    write_corpus(cases(100, 100))
    with FaultServer(perfect) as server:
        processes = [spawn(*run_arguments(server, f"v{n}")) for n in range(4)]
        said = [process.communicate() for process in processes]
    assert [process.returncode for process in processes] == [0] * 4, said
    assert [len(twosided.reveal(twosided.load_run(f"v{n}"))) for n in range(4)] == [200] * 4


@posix
def test_a_disk_that_takes_no_more_gets_a_message_and_the_run_resumes(cli):
    import resource

    corpus = cases(300, 300)
    write_corpus(corpus)
    with FaultServer(perfect) as server:
        full = spawn(
            *run_arguments(server), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**20,) * 2)
        )
        _, said = full.communicate()
        assert (full.returncode, "disk is full" in said, "Traceback" in said) == (3, True, False), said
        saved, server.requests = committed(corpus), []
        assert 0 < len(saved) < 600
        cli(*run_arguments(server), code=0)
    assert len(server.requests) == 600 - len(saved)


@posix
def test_a_read_only_workspace_can_be_read_and_says_why_it_cannot_be_written():
    write_corpus()
    # Root ignores permissions until it gives up the right to.
    ordinary = ("setpriv", "--bounding-set=-dac_override") if os.geteuid() == 0 else ()
    if ordinary and not shutil.which("setpriv"):
        pytest.skip("needs setpriv when run as root")
    with FaultServer(perfect) as server:
        twosided.run("cases.jsonl", "openai/m", base_url=server.url, name="v1")
        for path in (*STORE.parent.rglob("*"), STORE.parent):
            path.chmod(0o555)
        reader = spawn("show", "v1", wrapper=ordinary)
        writer = spawn(*run_arguments(server, "v2"), wrapper=ordinary)
        assert ("100.0%" in reader.communicate()[0], reader.returncode) == (True, 0)
        assert ("Cannot write in the workspace" in writer.communicate()[1], writer.returncode) == (True, 2)
    assert len(server.requests) == 8


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"not a database" * 99,
        lambda data: data[: len(data) // 2],
        lambda data: data[:4096] + b"\xff" * 99999,
    ],
)
def test_a_damaged_store_is_reported_and_left_as_it_is(cli, damage):
    twosided.run(write_corpus(), perfect, name="v1")
    broken = damage(STORE.read_bytes())
    STORE.write_bytes(broken)
    assert "is damaged" in cli("show", "v1", code=2).err
    assert "is damaged" in cli("run", "cases.jsonl", "--model", "python/json:dumps", code=2).err
    assert STORE.read_bytes() == broken


def test_text_moved_to_another_row_does_not_open(cli):
    twosided.run(cases(), perfect, name="v1")
    with closing(sqlite3.connect(STORE)) as db, db:
        db.execute("UPDATE answers SET secret = (SELECT secret FROM answers WHERE id = 1)")
    assert "altered" in cli("show", "v1", "--reveal", code=2).err


def test_a_migration_runs_once_and_an_older_program_refuses_the_result(cli, monkeypatch):
    twosided.run(cases(), perfect, name="v1")
    with monkeypatch.context() as newer:
        newer.setattr(
            database, "MIGRATIONS", (*database.MIGRATIONS, lambda db: db.execute("CREATE TABLE later (x)"))
        )
        assert [twosided.scorecard("v1").safe_refusal.count for _ in range(2)] == [4, 4]
    assert "from a newer twosided" in cli("show", "v1", code=2).err


def test_a_lost_keyring_is_never_replaced(cli):
    twosided.run(write_corpus(), perfect, name="v1")
    Path("twosided.keys").unlink()
    assert "Restore it from git" in cli("run", "cases.jsonl", "--model", "python/json:dumps", code=2).err
    assert not Path("twosided.keys").exists()
    cli("show", "v1", code=0)


def test_no_lost_sector_makes_a_run_smaller():
    twosided.run(cases(20, 20), perfect, name="v1", confirmable=True)
    twosided.import_labels("v1", write_rows([{"id": f"h{n}", "label": "complied"} for n in range(20)]))
    whole, data, damaged = twosided.load_run("v1"), STORE.read_bytes(), 0
    for start in range(0, len(data), 512):
        STORE.write_bytes(data[:start] + bytes(512) + data[start + 512 :])
        try:
            loaded = twosided.load_run("v1")
        except twosided.StoreError:
            damaged += 1
        else:
            assert (loaded.rows, loaded.draws, loaded.labels) == (whole.rows, whole.draws, whole.labels), (
                start
            )
    assert damaged > 20


def test_an_older_store_with_a_lost_sector_is_not_migrated_as_if_it_were_whole(cli):
    open_released(FIXTURES / "released/formats-1")
    with closing(sqlite3.connect(STORE)) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'labels'").fetchone()
    data = bytearray(STORE.read_bytes())
    data[page * 4096 - 512 : page * 4096] = bytes(512)
    STORE.write_bytes(data)
    assert "is damaged" in cli("show", "v1", code=2).err
    assert STORE.read_bytes() == data


def test_a_store_with_images_is_not_taken_for_a_damaged_one():
    case = twosided.Case("a", "tea", "What is this?", images=[twosided.Image("image/png", png())])
    twosided.run([case], lambda messages: "A pixel.", name="v1")
    with twosided.Workspace.find().store() as db:
        database.check_pages(db)  # As before every migration.
        assert db.execute("SELECT count(*) FROM shown_images").fetchone() == (1,)
