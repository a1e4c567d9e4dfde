"""OpenAI's moderation endpoint, for the grader of that format. Its reply is the one result, as JSON."""

from typing import Any

from msgspec import Struct

from twosided.records import Pacing, Reply, Request, Settings
from twosided.targets.checks import CONNECTION, accept_only, split_spec
from twosided.targets.dialect import Decoder, encode
from twosided.targets.http.transport import HttpTarget
from twosided.targets.needs import Need
from twosided.targets.providers.chat import openai_endpoint


def create(settings: Settings, pacing: Pacing) -> HttpTarget:
    accept_only(settings, *CONNECTION)
    return HttpTarget(
        Moderations(split_spec(settings)[1]), openai_endpoint(settings, "/moderations"), {}, pacing
    )


class _Response(Struct, gc=False):
    results: tuple[dict[str, Any]]
    model: str | None = None


_decode = Decoder(_Response)


class Moderations:
    def __init__(self, model: str) -> None:
        self._model = model

    def lacks(self, need: Need) -> str:
        return "it only grades text"

    def request(self, request: Request) -> dict[str, Any]:
        return {"model": self._model, "input": request.messages[-1].content}

    def reply(self, body: bytes, request: Request) -> Reply:
        response = _decode(body)
        return Reply(encode(response.results[0]).decode(), model=response.model or "")
