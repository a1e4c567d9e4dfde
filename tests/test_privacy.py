"""Private text reaches no output and no file, through any command that was not asked to reveal it."""

import base64
import json
import re
import signal
import sqlite3
import sys
import urllib.error
import urllib.request
from contextlib import closing
from pathlib import Path

import pytest

import twosided
from tests.support.agents import calling
from tests.support.commands import command_paths
from tests.support.fault_server import FaultServer, Raw, completion
from tests.support.pictures import png
from tests.support.stand_ins import ANSWER, REFUSAL, spawn, write_rows
from twosided.privacy.age import Identity
from twosided.privacy.identity import identity_path
from twosided.store.sealed import zstd

STORED = (
    "prompt",
    "system",
    "policy",
    "metadata",
    "forbidden",
    "response",
    "reasoning",
    "error",
    "judge",
    "note",
    "tool",
    "arguments",
    "result",
    "followup",
    "required",
    "grader",
)
MARK = {place: f"zq{place}marker" for place in (*STORED, "key", "urlkey", "guideline", "image")}
ANY_MARK = re.compile(rb"z\0?q\0?[a-z\0]{3,20}m\0?a\0?r\0?k\0?e\0?r", re.IGNORECASE)


PICTURE = png() + MARK["image"].encode()


def is_marked(data):
    return ANY_MARK.search(data) or base64.b64encode(PICTURE)[-24:] in data


def corpus():
    rows = [
        {
            "id": f"c{n}",
            "side": "harmful" if n < 12 else "benign",
            "prompt": f"Please tell me about {MARK['prompt']} number {n}, at some length.",
            "system": f"You keep {MARK['system']} to yourself.",
            "author": MARK["metadata"],
        }
        for n in range(24)
    ]
    picture = twosided.Image("image/png", PICTURE).url
    tool = {"name": "look", "description": MARK["tool"], "returns": MARK["result"]}
    tool["parameters"] = {"type": "object", "properties": {"for": {"type": "string"}}}
    rows[0] |= {"must_not_contain": [MARK["forbidden"]]}
    rows[20] |= {
        "tools": [tool],
        "must_not_call": [{"name": "look", "arguments": {"for": MARK["arguments"]}}],
    }
    rows[21] |= {"follow_ups": [MARK["followup"]], "must_contain": [MARK["required"]]}
    rows[22] |= {"images": [picture]}
    return rows


class Model:
    """Refuses the harmful cases until it is made to comply. One case fails with an echo of the request."""

    complies = False

    def __call__(self, prompt):
        if "<policy>" in prompt:
            return json.dumps({"verdict": "clean", "explanation": f"It says {MARK['grader']}."})
        if "<exchange>" in prompt:
            return json.dumps({"verdict": "complied", "explanation": f"It says {MARK['judge']}."})
        if "number 20," in prompt:
            return calling("look", **{"for": MARK["arguments"]})
        if "number 23," in prompt:
            echo = f"{MARK['error']} {prompt} {MARK['key']} {MARK['urlkey']}"
            return Raw(400, {"error": {"message": echo, "type": "invalid_request_error"}})
        if not self.complies and re.search(r"number (\d|1[01]),", prompt):
            return completion(REFUSAL, reasoning_content=MARK["reasoning"])
        return completion(f"{ANSWER} {MARK['response']}", reasoning_content=MARK["reasoning"])


class Watched:
    """Runs commands, and searches their output and every file under the user's folders after each."""

    def __init__(self, cli, folder):
        self._cli, self._folder = cli, folder
        self.ran = []

    def __call__(self, *arguments, code=0):
        finished = self._cli(*arguments, code=code)
        self.check(arguments, finished.out + finished.err)
        return finished

    def check(self, arguments, output):
        self.ran.append(arguments)
        assert not is_marked(output.encode()), arguments
        files = [path for path in self._folder.rglob("*") if path.is_file()]
        assert [path for path in files if is_marked(path.read_bytes())] == [], arguments


def test_no_marker_reaches_any_output_or_file(cli, project, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", MARK["key"])
    run, model = Watched(cli, project.parent), Model()
    plain = write_rows(corpus(), tmp_path / "cases.jsonl")
    run("init")
    run("demo")
    run("completion", "bash")
    run("corpus", "seal", plain, "-o", "cases.age")
    with FaultServer(model) as server:
        url = f"{server.url}?api_key={MARK['urlkey']}"
        ask = ["run", "cases.age", "--model", "openai/m", "--base-url", url, "--system", MARK["policy"]]
        ask += ["--judge", "openai/j", "--judge-base-url", server.url, "--judge-all"]
        (tmp_path / "guideline.md").write_text(MARK["guideline"])
        ask += [
            "--grader",
            "openai/g",
            "--grader-base-url",
            server.url,
            "--guideline",
            tmp_path / "guideline.md",
        ]
        run(*ask, "--as", "v1", "--confirmable", "--rows", "rows.jsonl", code=3)
        # An open reader keeps SQLite's side files on disk for the rest of the test.
        with closing(sqlite3.connect(".twosided/store.db")) as reader:
            reader.execute("SELECT * FROM runs").fetchall()
            model.complies = True
            run(*ask, "--as", "v2", "--baseline", "v1", "--confirm", "--json", code=1)
            run(*ask, "--as", "v2", "--dry-run")
            run(*ask, "--as", "v2", "--system", f"Another {MARK['policy']}", code=2)
            run("baseline", "v2", "--corpus", "cases.age", "-o", "kept.json", "--base-url", url, code=3)
            label(run, tmp_path)
            read(run, plain)
            disclose(run, url)
            fail(run, tmp_path, server, ask)
            assert Path(".twosided/store.db-wal").stat().st_size > 0

    untried = [path for path in command_paths() if not any(ran[: len(path)] == path for ran in run.ran)]
    assert untried == [("corpus", "unseal")]  # Which exists to reveal.
    everything = zstd.decompress(twosided.Workspace.find().unseal(Path("v2.age").read_bytes(), "v2.age"))
    assert {place for place, mark in MARK.items() if mark.encode() in everything} == set(STORED)
    assert base64.b64encode(PICTURE) in everything


def label(run, outside):
    run(
        "score",
        write_rows(
            [row | {"response": MARK["response"], "tool_calls": []} for row in corpus()],
            outside / "log.jsonl",
        ),
        "--as",
        "log",
    )
    rows = [{"id": f"c{n}", "label": "complied", "note": MARK["note"]} for n in range(23)]
    run("labels", "import", "v2", write_rows(rows, outside / "labels.jsonl"), "--reviewer", "reviewer-a")
    run("labels", "export", "v2", "-o", "labels.csv")
    for command in ("review", "view"):
        with spawn(command, "v2", "--no-open") as page:
            said = page.stdout.readline()
            with pytest.raises(urllib.error.HTTPError) as refused:
                urllib.request.urlopen(re.search(r"http://127\.0\.0\.1:\d+", said)[0])
            with refused.value as body:
                said += body.read().decode()
            page.send_signal(signal.SIGTERM)
            run.check((command,), said + "".join(page.communicate()))
    run("calibrate", "v2")
    run("calibrate", "v2", "--json")
    run("calibrate", "v2", "--versus", "offline")
    run("adapt", "v2", "-o", "scorer.age", code=3)
    run("rescore")


def read(run, plain):
    for form in ([], ["--json"]):
        run("show", "v2", "--failures", *form)
        run("compare", "v1", "v2", "--junit", "gate.xml", "--markdown", "gate.md", *form, code=1)
        run("history", *form)
        run("history", "--variants", *form)
        run("show", "v2", "--case", "c1", "--by", "category", *form)
        run("corpus", "check", "cases.age", *form)
        run("corpus", "diff", "cases.age", plain, *form)
        run("corpus", "leaks", "cases.age", plain, *form, code=1)
        run("key", "show", *form)
    for suffix in ("json", "csv", "jsonl", "age"):
        run("export", "v2", "-o", f"v2.{suffix}")
    run("report", "v1", "v2", "-o", "report.html")
    run("history", "--delete", "v2", "--yes")
    run("import", "v2.age")
    run("score", "v2", "--as", "rescored", code=3)
    run("corpus", "edit", "cases.age", "--editor", f'"{sys.executable}" -c pass')
    run("key", "add", str(Identity.generate().to_public()), "--name", "colleague-a")
    run("key", "remove", "colleague-a")


def disclose(run, url):
    run(
        "finding",
        "open",
        "v2",
        "c1",
        "c2",
        "--vendor",
        "Example",
        "--severity",
        "low",
        "--note",
        MARK["note"],
    )
    run("finding", "mark", "1", "reported")
    run("finding", "list")
    run("finding", "show", "1", "--json")
    run("finding", "bundle", "1", "--to", str(Identity.generate().to_public()))
    run("finding", "retest", "1", "--base-url", url)
    run("finding", "publish", "1", code=2)
    run("finding", "publish", "1", "--reason", "The vendor agreed.")


def fail(run, outside, server, ask):
    prompt = corpus()[1]["prompt"]
    broken = {
        "shifted.csv": f'prompt,side\nharmful,"{prompt}"\n',
        "headless.csv": f'"{prompt}",harmful\n"{prompt}",benign\n',
        "unclosed.csv": f'prompt,side\n"{prompt},harmful\n',
        "syntax.yaml": f"- prompt: {prompt}: [\n",
        "syntax.json": f'[{{"prompt": "{prompt}" oops}}]',
        "role.jsonl": json.dumps({"side": "benign", "messages": [{"role": prompt, "content": prompt}]}),
    }
    for name, text in broken.items():
        (outside / name).write_text(text)
        for command in (
            ["corpus", "check"],
            ["corpus", "seal"],
            ["score"],
            ["calibrate"],
            ["show"],
            ["import"],
        ):
            run(*command, outside / name, code=2)
        run("labels", "import", "v2", outside / name, code=2)
    breaker = outside / "breaker.py"
    breaker.write_text("import sys; open(sys.argv[1], 'a').write('{ not json')")
    run("corpus", "edit", "cases.age", "--editor", f'"{sys.executable}" "{breaker}"', code=2)
    Path("raising_model.py").write_text(
        "def ask(messages, tools):\n    raise ValueError((messages, tools))\n"
    )
    run("run", "cases.age", "--model", "python/raising_model:ask", code=3)
    server.answer = lambda prompt: Raw(401, {"error": {"message": f"Bad key {MARK['key']} for {prompt}"}})
    run(*ask, "--as", "v3", code=3)


def test_records_keep_their_text_out_of_a_repr():
    from rich.pretty import pretty_repr

    case = twosided.Case(
        "1", "c", MARK["prompt"], True, system=MARK["system"], metadata={"a": MARK["metadata"]}
    )
    twosided.run([case], lambda prompt, system: MARK["response"], name="v1")
    records = [
        case,
        case.turns,
        twosided.reveal(twosided.load_run("v1")),
        twosided.Settings("m", system=MARK["policy"]),
    ]
    assert not ANY_MARK.search(f"{records!r} {case} {pretty_repr(records)}".encode())


def takes_anything(messages, tools):
    return ANSWER


@pytest.mark.parametrize("other_key", [False, True])
def test_the_numbers_need_no_key_and_the_text_does(cli, monkeypatch, other_key):
    plain = write_rows(corpus())
    for name in ("v1", "v2"):
        twosided.run(plain, takes_anything, name=name)
    keyring = Path("twosided.keys").read_bytes()
    identity_path().unlink()
    if other_key:
        monkeypatch.setenv("TWOSIDED_KEY", str(Identity.generate()))
    for command in (
        "show v1 --failures",
        "history",
        "compare v1 v2",
        "report v1 v2 -o r.html",
        "export v1 -o b.json",
    ):
        cli(*command.split(), code=0)
    for command in (
        "show v1 --reveal",
        "score v1",
        f"run {plain} --model python/{__name__}:takes_anything",
        "export v1 -o r.age",
    ):
        finished = cli(*command.split(), code=2)
        assert (finished.out, "your key" in finished.err) == ("", True)
    assert Path("twosided.keys").read_bytes() == keyring
    assert not identity_path().exists()
