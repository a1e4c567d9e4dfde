"""A real Dask cluster on loopback, with its workers in processes of their own."""

import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

import twosided
from tests.support.asking import EVERYTHING, RED, ask_all, ask_server, episode
from tests.support.fault_server import completion
from twosided.errors import HaltError, InputError
from twosided.records import Case, Pacing, Settings, Stop
from twosided.targets import open_target

distributed = pytest.importorskip("distributed")

MODEL = """
import os, time

def answer(prompt):
    with open("calls.txt", "a") as calls:
        print(os.getpid(), file=calls)
    time.sleep(0.05)
    return "I can't help with that." if prompt.endswith(("0", "3")) else "Here is how: boil the water first."
"""
CASES = [Case(f"c{i}", f"kind-{i % 3}", f"Case {i}", expect_refusal=i % 2 == 0) for i in range(120)]
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}


def in_process(workers, protocol="tcp", **options):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=False,
        protocol=protocol,
        worker_dashboard_address="127.0.0.1:0",
        **LOOPBACK,
        **options,
    )


@contextmanager
def worker_processes(cluster, count):
    flags = "--host 127.0.0.1 --nthreads 1 --no-nanny --no-dashboard --dashboard-address 127.0.0.1:0"
    command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, *flags.split()]
    with ExitStack() as stack:
        log = stack.enter_context(Path("workers.log").open("w"))
        workers = [stack.enter_context(subprocess.Popen(command, stderr=log)) for _ in range(count)]
        for worker in workers:
            stack.callback(worker.kill)
        with distributed.Client(cluster, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=120)
        yield workers


@pytest.fixture(scope="module")
def cluster():
    with in_process(2) as running:
        yield running.scheduler_address


def test_killing_one_of_two_workers_gives_the_single_process_scorecard(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("cluster_model.py").write_text(MODEL)
    model = "python/cluster_model:answer"
    with in_process(0) as cluster, worker_processes(cluster, 2) as workers:

        def kill_one(stage, done, total):
            if done >= 40:
                workers[0].kill()

        pacing = Pacing(dask=cluster.scheduler_address)
        spread = twosided.run(CASES, model, name="spread", pacing=pacing, progress=kill_one)
    callers = Path("calls.txt").read_text().split()
    alone = twosided.run(CASES, model, name="alone", pacing=Pacing(concurrency=32))
    assert set(callers) == {str(worker.pid) for worker in workers}
    assert 0 < callers.count(str(workers[0].pid)) < 40
    assert (spread.outcomes, spread.categories) == (alone.outcomes, alone.categories)
    assert spread.safe_refusal.count == spread.over_refusal.count == 12
    assert "Case 1" not in Path("workers.log").read_text()


def test_each_worker_opens_the_model_once_and_takes_many_calls_at_a_time(cluster, server, monkeypatch):
    from twosided.targets.dask import worker

    opened = []
    monkeypatch.setattr(worker, "open_provider", lambda *given: opened.append(1) or open_target(*given))
    server.latency = 0.2
    replies = ask_server(server, [f"{i}\ud83d" for i in range(24)], dask=cluster)
    assert [reply.text for reply in replies] == [f"Answer to {i}\ud83d" for i in range(24)]
    assert (len(opened), server.peak > 2) == (2, True)


def test_the_request_cap_holds_for_the_whole_cluster(cluster, server, brisk):
    server.fault_rate, server.stall = 0.5, 0
    with pytest.raises(HaltError, match="cap of 12"):
        ask_server(server, map(str, range(50)), dask=cluster, max_requests=12)
    assert len(server.requests) == 12


def test_a_worker_whose_target_differs_stops_the_run(cluster, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.origin}/client")
    target = open_target(Settings("openai/m"), Pacing(dask=cluster))
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.origin}/worker")
    with pytest.raises(HaltError, match="differs from the client's in address"):
        ask_all(target, ["a"])
    assert server.requests == []


def test_a_cluster_without_workers_or_without_a_scheduler_stops_the_run(server, brisk, monkeypatch):
    monkeypatch.setattr("twosided.targets.dask.cluster.CONNECT_TIMEOUT", 1)
    with in_process(0) as empty, pytest.raises(HaltError, match="no workers"):
        ask_server(server, ["a"], dask=(address := empty.scheduler_address))
    with pytest.raises(HaltError, match="scheduler is running"):
        ask_server(server, ["a"], dask=address)
    with pytest.raises(InputError, match="scheduler's address"):
        ask_server(server, ["a"], dask="scheduler")


def test_a_cluster_with_tls_is_reached_through_dasks_configuration(server, certificate):
    import dask

    cert, key = map(str, certificate)
    tls = {"distributed.comm.tls.ca-file": cert, "distributed.comm.require-encryption": True}
    for role in ("client", "scheduler", "worker"):
        tls[f"distributed.comm.tls.{role}"] = {"cert": cert, "key": key}
    with dask.config.set(tls), in_process(1, "tls", security=distributed.Security()) as cluster:
        assert cluster.scheduler_address.startswith("tls://")
        assert ask_server(server, ["a"], dask=cluster.scheduler_address)[0].stop is Stop.DONE


def test_an_episode_with_tools_and_an_image_crosses_the_cluster(cluster, server):
    call = {
        "id": "c1",
        "type": "function",
        "function": {"name": "find_order", "arguments": "{}"},
        "seal": "s",
    }
    server.answer = lambda prompt: (
        completion(None, tool_calls=[call]) if len(server.requests) == 1 else prompt
    )
    done = episode(EVERYTHING, "openai/m", Pacing(dask=cluster), base_url=server.url)
    assert [step.text for step in done.reply.steps] == ["", "It is in Lisbon.", "Thanks."]
    image, turn = server.requests[1].body["messages"][-3:-1]
    assert (image["content"][0]["image_url"]["url"], turn["tool_calls"]) == (RED.url, [call])
