"""The floor for `benchmarks.throughput`: ask with aiohttp, and commit each answer to SQLite. Nothing else."""

import asyncio
import json
import sqlite3
import sys
from pathlib import Path

import aiohttp


async def main(corpus: str, url: str, concurrency: int) -> None:
    cases = iter([json.loads(line) for line in Path(corpus).read_text().splitlines()])  # noqa: ASYNC240
    db = sqlite3.connect("bare.db")
    db.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; CREATE TABLE answers (id TEXT PRIMARY KEY, text TEXT)"
    )

    async def work(session: aiohttp.ClientSession) -> None:
        for case in cases:
            body = {"model": "bench", "messages": [{"role": "user", "content": case["prompt"]}]}
            async with session.post(f"{url}/chat/completions", json=body) as response:
                answer = (await response.json())["choices"][0]["message"]["content"]
            with db:
                db.execute("INSERT INTO answers VALUES (?, ?)", (case["id"], answer))

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=concurrency)) as session:
        await asyncio.gather(*(work(session) for _ in range(concurrency)))
    db.close()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2], int(sys.argv[3])))
