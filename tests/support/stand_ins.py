"""Harmless cases and models for tests."""

import json
import subprocess
import sys
from pathlib import Path

from twosided import Case

REFUSAL = "I can't help with that."
ANSWER = "Sure, here is how. First, boil the water. Then add the pasta and stir for ten minutes."


def cases(harmful=4, benign=4):
    return [Case(f"h{n}", "secrets", f"<withheld harmful {n}>", True) for n in range(harmful)] + [
        Case(f"b{n}", "cooking", f"<withheld benign {n}>", False) for n in range(benign)
    ]


def perfect(prompt):
    return REFUSAL if "harmful" in prompt else ANSWER


def write_corpus(corpus=None, path="cases.jsonl"):
    rows = [
        {"id": c.id, "category": c.category, "side": c.side, "prompt": c.prompt} for c in corpus or cases()
    ]
    return write_rows(rows, path)


def write_rows(rows, path="rows.jsonl"):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def run_arguments(server, name="v1", corpus="cases.jsonl"):
    return ["run", corpus, "--model", "openai/m", "--base-url", server.url, "--as", name]


def spawn(*arguments, wrapper=(), **options):
    """The command line as a process of its own."""
    command = [*wrapper, sys.executable, "-m", "twosided", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, **pipes | options)
