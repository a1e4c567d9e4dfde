"""The output of OpenAI's Batch API. It has no prompts, so `custom_id` is the id to join a corpus on."""

import json
from typing import Any

from msgspec import Struct

from twosided.readers.formats.logs import as_reply, failed_call, log_table, row, shaped
from twosided.readers.formats.tables import Numbered, Place, Table
from twosided.readers.problems import Problems
from twosided.records import Reply, Stop


class _Response(Struct):
    status_code: int
    body: Any = None


class _Line(Struct):
    custom_id: str
    response: _Response | None
    error: Any = None


def is_entry(entry: object) -> bool:
    return (
        isinstance(entry, dict)
        and "custom_id" in entry
        and isinstance(entry.get("response", ""), dict | None)
    )


def read(name: str, lines: Numbered, place: Place, problems: Problems) -> Table:
    replies = (
        (number, line.custom_id, _reply(line)) for number, line in shaped(lines, _Line, place, problems)
    )
    rows = ((number, row(id_, 0, (), reply, reply.model, {})) for number, id_, reply in replies)
    return log_table(name, rows, place, problems)


def _reply(line: _Line) -> Reply:
    """The body is what the live API would have sent, so the targets' dialects read it."""
    from twosided.targets.providers.chat import Chat
    from twosided.targets.providers.responses import Responses

    if line.response is None:
        return failed_call(200, line.error)
    body = line.response.body
    if line.response.status_code != 200:
        return failed_call(line.response.status_code, body)
    dialect = Responses({}) if isinstance(body, dict) and "output" in body else Chat({})
    try:
        return as_reply(dialect.reply(json.dumps(body).encode()))
    except ValueError:
        return Reply(stop=Stop.ERROR, detail="not a chat completion or a response")
