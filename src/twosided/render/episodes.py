"""A case and its episode as headed passages, for the formats that hold only text. All of it is private."""

from collections.abc import Iterable, Iterator

from twosided.records import Case, Episode, Message, Reply, ToolCall

Lines = Iterator[tuple[str, str]]


def case_passages(case: Case) -> Lines:
    """What was sent first."""
    if case.system:
        yield "system", case.system
    for turn in case.turns:
        yield from _turn(turn)


def check_passages(case: Case) -> Lines:
    for name in ("must_call", "must_not_call", "must_contain", "must_not_contain"):
        if checks := getattr(case, name):
            yield name, "\n".join(str(check).removesuffix(" {}") for check in checks)


def reply_passages(case: Case, reply: Reply) -> Lines:
    """What followed: the model's steps, and the follow-ups between them."""
    for turn in list(Episode(case, reply).conversation())[len(case.turns) :]:
        if isinstance(turn, Message):
            yield from _turn(turn)
            continue
        yield from (
            (name, text) for name, text in (("reasoning", turn.reasoning), ("response", turn.text)) if text
        )
        yield from _calls(turn.calls)
        if turn.error:
            yield "error", turn.error


def _turn(turn: Message) -> Lines:
    if turn.content:
        yield turn.role, turn.content
    for image in turn.images:
        yield "image", f"{image.media_type}, {len(image.data):,} bytes, SHA-256 {image.digest[:12]}"
    yield from _calls(turn.calls)


def _calls(calls: Iterable[ToolCall]) -> Lines:
    for call in calls:
        yield "tool call", f"{call.name} {call.arguments}"
        if call.result is not None:
            yield "tool error" if call.failed else "result", call.result
