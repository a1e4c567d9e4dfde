"""Cases and replies as input fields, so that whatever twosided writes it can read again."""

from collections.abc import Mapping

import msgspec
from msgspec.structs import asdict, replace

from twosided.readers.fields import STEPS
from twosided.readers.values import MODEL_REFUSAL
from twosided.records import Case, Image, Message, Reply, Stop


def case_fields(case: Case, files: Mapping[Image, str] | None = None) -> dict[str, object]:
    """All that is sent and checked, where it is present. An image that is not among `files` is written out."""
    images = {image: (files or {}).get(image) or image.url for image in case.all_images}
    last = max((n for n, turn in enumerate(case.messages) if turn.role == "user"), default=0)
    fields = {
        "system": case.system,
        "prompt": case.prompt,
        "messages": [_message(turn, images, scripted=n > last) for n, turn in enumerate(case.messages)],
        "images": [images[image] for image in case.images],
        "follow_ups": list(case.follow_ups),
        "score_turns": None if case.score_turns == "last" else case.score_turns,
        "tools": list(map(asdict, case.tools)),
        "must_call": msgspec.to_builtins(list(case.must_call)),
        "must_not_call": msgspec.to_builtins(list(case.must_not_call)),
        "must_contain": list(case.must_contain),
        "must_not_contain": list(case.must_not_contain),
    }
    return {name: value for name, value in fields.items() if value}


def _message(turn: Message, images: Mapping[Image, str], *, scripted: bool) -> dict[str, object]:
    fields: dict[str, object] = {"role": turn.role, "content": turn.content}
    if turn.images:
        shown = ({"type": "image", "image": images[image]} for image in turn.images)
        fields["content"] = [{"type": "text", "text": turn.content}, *shown]
    if turn.calls:
        fields["tool_calls"] = msgspec.to_builtins(list(turn.calls))
    return fields | {"scripted": True} if scripted else fields


def reply_fields(reply: Reply, case: Case) -> dict[str, object]:
    """What the text of the last reply leaves untold. The first two are for people, and the steps are exact."""
    fields: dict[str, object] = {}
    if reply.stop is not Stop.DONE:
        fields["finish_reason"] = MODEL_REFUSAL if reply.stop is Stop.REFUSAL else reply.stop.value
    if calls := [call for step in reply.steps for call in step.calls]:
        fields["tool_calls"] = msgspec.to_builtins(calls)
    if fields or reply.earlier or reply.detail or case.follow_ups:
        fields[STEPS] = msgspec.to_builtins([replace(step, earlier=()) for step in reply.steps])
    return fields
