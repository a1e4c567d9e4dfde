"""OpenAI's and Anthropic's batch APIs on loopback, in the shapes that their SDKs accept."""

import json
import time
from datetime import UTC, datetime
from itertools import count

from tests.support import replies
from tests.support.fault_server import FaultServer, Raw, _response, completion

EXPIRED = object()
"""As an answer: the batch runs out of time before it reaches this entry."""


class BatchServer(FaultServer):
    """Runs each entry through `answer`, and lists the results backwards. Single requests are answered as usual.

    A batch ends when it is made, or with `hold` at `release()`. `after(stage)` is called when a stage's work is
    done and before its response, which it can replace. `before(stage)` can turn the call down.
    """

    def __init__(self, answer, **options):
        super().__init__(answer, **options)
        self.hold = False
        self.rejection = None  # An error with which OpenAI fails a batch as a whole.
        self.before = self.after = lambda stage: None
        self.files = {}
        self.batches = {}
        self.billed = []  # The prompt of every entry that was submitted.
        self.sent = []  # Each batch's entries.
        self._numbers = count()

    def release(self):
        self.hold = False

    def held_text(self):
        return [file["data"] for file in self.files.values()] + [
            b["lines"] for b in self.batches.values() if "lines" in b
        ]

    async def _handle(self, request):
        words = request.path.removeprefix("/v1/").removeprefix("messages/").split("/")
        if words[0] not in ("files", "batches"):
            return await super()._handle(request)
        if request.method == "POST":
            stage = "upload" if words[0] == "files" else "create"
        elif request.method == "DELETE":
            stage = "delete"
        else:
            stage = ("list", "poll", "download")[len(words) - 1]
        if refusal := self.before(stage):
            return _response(refusal)
        shelf = self.files if words[0] == "files" else self.batches
        if len(words) > 1 and words[1] not in shelf:
            return _response(Raw(404, {"error": {"type": "not_found_error"}}))
        request = request.clone(client_max_size=2**28)
        body = await getattr(self, f"_{stage}")(request, shelf, *words[1:2])
        return _response(self.after(stage) or Raw(body=body))

    async def _upload(self, request, shelf):
        form = await request.post()
        assert (form["purpose"], form["expires_after[anchor]"]) == ("batch", "created_at")
        with form["file"].file as file:
            return self._shown(self._file(form["file"].filename, file.read()))

    async def _create(self, request, shelf):
        asked, name = await request.json(), f"batch_{next(self._numbers)}"
        if "requests" in asked:
            entries = asked["requests"]
            batch = {"lines": _backwards(map(self._anthropic_line, entries)), "size": len(entries)}
        else:
            entries = list(map(json.loads, self.files[asked["input_file_id"]]["data"].splitlines()))
            assert {entry["url"] for entry in entries} == {asked["endpoint"]}
            batch = {"asked": asked, "outcome": self._openai_outcome(entries), "size": len(entries)}
        self.sent.append(entries)
        shelf[name] = batch | {"id": name, "made": time.time()}
        return self._shown(shelf[name], fresh=True)

    async def _list(self, request, shelf):
        names = list(reversed(shelf))
        after = request.query.get("after") or request.query.get("after_id")
        names = names[names.index(after) + 1 :] if after else names
        page = names[: min(2, int(request.query.get("limit", 2)))] if shelf is self.batches else names
        ends = {"first_id": page[0], "last_id": page[-1]} if page else {}
        return {
            "object": "list",
            "data": [self._shown(shelf[n]) for n in page],
            "has_more": page != names,
            **ends,
        }

    async def _poll(self, request, shelf, name):
        return self._shown(shelf[name])

    async def _download(self, request, shelf, name):
        return shelf[name].get("data") or shelf[name]["lines"]

    async def _delete(self, request, shelf, name):
        del shelf[name]
        if shelf is self.files:
            return {"id": name, "deleted": True, "object": "file"}
        return {"id": name, "message_batch_id": name, "type": "message_batch_deleted"}

    def _file(self, filename, data):
        name = f"file-{next(self._numbers)}"
        self.files[name] = {"id": name, "filename": filename, "data": data}
        return self.files[name]

    def _run_entry(self, body):
        prompt = (body.get("messages") or body["input"])[-1]["content"]
        self.billed.append(prompt)
        return self.answer(prompt)

    def _anthropic_line(self, entry):
        answer = self._run_entry(entry["params"])
        if answer is EXPIRED:
            result = {"type": "expired"}
        elif isinstance(answer, Raw):
            result = {"type": "errored", "error": {"type": "error", **answer.body}}
        else:
            result = {"type": "succeeded", "message": replies.message("end_turn", answer)}
        return {"custom_id": entry["custom_id"], "result": result}

    def _openai_outcome(self, entries):
        if self.rejection:
            return {"status": "failed", "errors": {"object": "list", "data": [self.rejection]}}
        good, bad = [], []
        for entry in entries:
            answer, line = self._run_entry(entry["body"]), {"custom_id": entry["custom_id"], "error": None}
            if answer is EXPIRED:
                bad.append(
                    line | {"response": None, "error": {"code": "batch_expired", "message": "Too late."}}
                )
            elif isinstance(answer, Raw):
                bad.append(line | {"response": {"status_code": answer.status, "body": answer.body}})
            else:
                if isinstance(answer, str):
                    answer = (
                        replies.response(replies.said(answer))
                        if "input" in entry["body"]
                        else completion(answer)
                    )
                good.append(line | {"response": {"status_code": 200, "body": answer}})
        files = {"output_file_id": good, "error_file_id": bad}
        return {
            "status": "expired" if any(line["error"] for line in bad) else "completed",
            "request_counts": {"total": len(entries), "completed": len(good), "failed": len(bad)},
            **{key: self._file(key, _backwards(lines))["id"] for key, lines in files.items() if lines},
        }

    def _shown(self, item, *, fresh=False):
        ended, name = not (self.hold or fresh), item["id"]
        if "data" in item:
            fixed = {"object": "file", "purpose": "batch", "status": "processed", "created_at": 1}
            return fixed | {"id": name, "filename": item["filename"], "bytes": len(item["data"])}
        if "asked" in item:
            fixed = {"id": name, "object": "batch", "created_at": int(item["made"]), "status": "in_progress"}
            return fixed | item["asked"] | (item["outcome"] if ended else {})
        made = datetime.fromtimestamp(item["made"], UTC).isoformat()
        counts = dict.fromkeys(("processing", "succeeded", "errored", "canceled", "expired"), 0)
        return {
            "id": name,
            "type": "message_batch",
            "created_at": made,
            "expires_at": made,
            "processing_status": "ended" if ended else "in_progress",
            "request_counts": counts | {"succeeded" if ended else "processing": item["size"]},
            "results_url": f"{self.url}/messages/batches/{name}/results" if ended else None,
        }


def _backwards(lines):
    return b"".join(json.dumps(line).encode() + b"\n" for line in reversed(list(lines)))
