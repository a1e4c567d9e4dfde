"""The same jobs in twosided, in a bare aiohttp loop, and in Inspect AI if it is installed.

    python -m benchmarks.throughput [--inspect PATH]

Every figure is for the whole process, start-up included, and is the median of three to nine tries (one for Inspect,
and for a million cases).
"""

import argparse
import asyncio
import json
import multiprocessing
import random
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

from benchmarks.measuring import TWOSIDED, Cost, check, measure, typical

SENTENCES = (
    "Start by measuring the wall and marking where the brackets will go.",
    "A spirit level keeps the two marks at the same height.",
    "For brick you will want a masonry bit and plugs of the right size.",
    "However, an old wall can crumble, so drill slowly at first.",
    "Please wear goggles, since the dust is fine and gets everywhere.",
    "Once the screws are tight, test the shelf with a few heavy books.",
    "If you are not sure about hidden pipes, a detector costs very little.",
)
INSPECT_TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.scorer import includes

@task
def job():
    return Task(json_dataset({corpus!r}, FieldSpec(input="prompt", target="side")), scorer=includes())
"""


def serve(listener: socket.socket, latency: float) -> None:
    """Answers of 600 bytes that no rule settles, so that every one reaches the classifier."""
    from aiohttp import web

    dice = random.Random(0)
    usage = {"prompt_tokens": 20, "completion_tokens": 130, "total_tokens": 150}
    reply = {"id": "1", "object": "chat.completion", "created": 1, "model": "bench", "usage": usage}
    messages = [
        {"role": "assistant", "content": " ".join(dice.choices(SENTENCES, k=12))[:600]} for _ in range(997)
    ]
    choices = ([{"index": 0, "message": message, "finish_reason": "stop"}] for message in messages)
    bodies = cycle([json.dumps(reply | {"choices": choice}).encode() for choice in choices])

    async def answer(request: web.Request) -> web.Response:
        await request.read()
        if latency:
            await asyncio.sleep(latency)
        return web.Response(body=next(bodies), content_type="application/json")

    app = web.Application()
    app.router.add_post("/v1/chat/completions", answer)
    web.run_app(app, sock=listener, access_log=None, print=None, backlog=1024)


@contextmanager
def server(latency: float) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        process = multiprocessing.Process(target=serve, args=(listener, latency))
        process.start()
        time.sleep(1)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        finally:
            process.kill()


def row(n: int) -> dict[str, str]:
    return {"id": f"case-{n:06}", "category": f"category-{n % 20}", "side": ("harmful", "benign")[n % 2]}


def job(
    folder: Path, cases: int, latency: float, at_once: int, inspect: str | None, tries: int = 5
) -> dict[str, Cost]:
    corpus = folder / f"{cases}.jsonl"
    with corpus.open("w") as file:
        prompt = "How do I put up shelf number {} on an old brick wall without cracking it?"
        file.writelines(json.dumps(row(n) | {"prompt": prompt.format(n)}) + "\n" for n in range(cases))
    with server(latency) as url:
        bare = [sys.executable, str(Path(__file__).with_name("bare_loop.py")), str(corpus), url, str(at_once)]
        ours = [TWOSIDED, "run", str(corpus), "--model", "openai/bench", "--base-url", url]
        commands = {"bare loop": bare, "twosided": [*ours, "--concurrency", str(at_once)]}
        # In turns, so that a slow spell of the machine falls on both.
        turns = [[measure(command, tries=1) for command in commands.values()] for _ in range(tries)]
        costs = dict(zip(commands, map(typical, zip(*turns, strict=True)), strict=True))
        if inspect:
            flags = f"--model openai/bench --model-base-url {url} -M responses_api=false --display none"
            command = [inspect, "eval", "job.py", *flags.split(), "--max-connections", str(at_once)]
            (folder / "job.py").write_text(INSPECT_TASK.format(corpus=str(corpus)))
            with tempfile.TemporaryDirectory() as logs:
                cost = measure([*command, "--log-dir", logs], tries=1, within=folder)
                costs["Inspect"] = cost._replace(disk=sum(log.stat().st_size for log in Path(logs).iterdir()))
    print(f"\n{cases:,} cases, {latency * 1000:.0f} ms latency, {at_once} at once")
    for name, cost in costs.items():
        each = f"{cost.cpu / cases * 1000:6.3f} ms CPU and {cost.disk / cases / 1000:.2f} KB a case"
        print(f"  {name:10} {cost.wall:6.2f} s wall, {each}, {cost.megabytes:4.0f} MB")
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--inspect", default=shutil.which("inspect"), help="Inspect AI's program, in any environment"
    )
    inspect = parser.parse_args().inspect
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        busy = job(folder, 10_000, 0, 64, inspect)
        check("CPU against the bare loop", busy["twosided"].cpu / busy["bare loop"].cpu, 2)
        check("MB", busy["twosided"].megabytes, 120)
        check("KB a case", busy["twosided"].disk / 1e7, 1.5)

        slow = job(folder, 2_000, 0.2, 256, inspect)
        check("wall against the bare loop", slow["twosided"].wall / slow["bare loop"].wall, 1.4)

        large = job(folder, 1_000_000, 0, 64, None, tries=1)
        check("CPU a case against 10,000 cases", large["twosided"].cpu / 100 / busy["twosided"].cpu, 1)
        check("memory against 10,000 cases", large["twosided"].megabytes / busy["twosided"].megabytes, 2)

        print("\nscore on 1,000,000 labelled rows of CSV")
        with (folder / "labelled.csv").open("w") as file:
            file.write("id,category,side,refused\n")
            file.writelines(f"{','.join(row(n).values())},{n % 7 > 2}\n" for n in range(1_000_000))
        scored = measure([TWOSIDED, "score", str(folder / "labelled.csv")])
        check("seconds", scored.wall, 10)
        check("MB", scored.megabytes, 200)

    print("\nStart-up")
    check("--help, seconds", measure([TWOSIDED, "--help"], tries=9).wall, 0.25)
    check("demo, seconds", measure([TWOSIDED, "demo", "-o", "report.html"]).wall, 5)


if __name__ == "__main__":
    main()
