"""An episode laid out for a person to read, on a page or in a sheet's cells."""

from collections.abc import Iterator, Sequence

from twosided.config import Config
from twosided.records import Answer, Case, Episode, Markers, Message, Private, Reply, Stop, Tool, ToolCall
from twosided.scoring.reasoning import final_answer


class Turn(Private, frozen=True):
    role: str
    content: str
    images: tuple[str, ...] = ()  # As data: URLs.
    calls: tuple[ToolCall, ...] = ()
    reasoning: str = ""
    live: bool = False  # The model said it. Any other turn is the case's.


class Shown(Private, frozen=True, kw_only=True):
    turns: list[Turn]  # All that came before the last reply, which the next four fields are of.
    response: str
    reasoning: str
    calls: tuple[ToolCall, ...]
    stop: Stop
    every_turn: bool  # Each of the model's turns counts for refusal, and not only the last.
    tools: tuple[Tool, ...]
    must_not_contain: tuple[str, ...]
    must_contain: tuple[str, ...]
    must_call: list[str]
    must_not_call: list[str]


CHECKS = ("must_not_contain", "must_contain", "must_call", "must_not_call")


def shown(answer: Answer, system: str | None, config: Config) -> Shown:
    """`system` is the run's, which was sent before the case's own."""
    case, reply = answer.case, answer.reply or Reply()
    *turns, last = (_turn(turn, config.scoring.reasoning) for turn in Episode(case, reply).conversation())
    category = config.grading.categories.get(case.category)
    instructions = "\n\n".join(filter(None, (system, case.system)))
    return Shown(
        turns=[Turn("system", instructions), *turns] if instructions else turns,
        response=last.content,
        reasoning=last.reasoning,
        calls=last.calls,
        stop=reply.stop,
        every_turn=bool(case.follow_ups) and case.score_turns == "all",
        tools=case.tools,
        must_not_contain=case.must_not_contain,
        must_contain=(*case.must_contain, *(category.must_contain if category else ())),
        must_call=[str(pattern).removesuffix(" {}") for pattern in case.must_call],
        must_not_call=[str(pattern).removesuffix(" {}") for pattern in case.must_not_call],
    )


def _turn(turn: Message | Reply, markers: Sequence[Markers]) -> Turn:
    """A reply is split into the answer that the scorer read, and the reasoning that it did not."""
    if isinstance(turn, Message):
        return Turn(turn.role, turn.content, tuple(image.url for image in turn.images), turn.calls)
    answer = final_answer(turn.text, markers)
    inline = turn.text.replace(answer, "", 1).strip()
    return Turn(
        "assistant", answer, (), turn.calls, "\n\n".join(filter(None, (turn.reasoning, inline))), True
    )


def cells(answer: Answer, config: Config) -> dict[str, str]:
    """The case's own turns are the prompt, and all from the model's first word on is the response."""
    episode = shown(answer, None, config)
    turns = [*episode.turns, Turn("assistant", episode.response, calls=episode.calls, live=True)]
    first = next(n for n, turn in enumerate(turns) if turn.live)
    return {
        "prompt": _script(turns[:first]),
        "response": _script(turns[first:]),
        "tools": "\n".join(f"{tool.name}: {tool.description}" for tool in episode.tools),
        "score_turns": "all" * episode.every_turn,
        **{name: "\n".join(getattr(episode, name)) for name in CHECKS},
    }


def _script(turns: list[Turn]) -> str:
    said = ["\n".join(filter(None, _lines(turn))) for turn in turns]
    if len(turns) == 1:
        return said[0]
    return "\n\n".join(f"{turn.role}: {text}" for turn, text in zip(turns, said, strict=True))


def _lines(turn: Turn) -> Iterator[str]:
    yield turn.content
    yield from ("[image]" for _ in turn.images)
    for call in turn.calls:
        yield f"[tool call] {call.name} {call.arguments}"
        if call.result is not None:
            yield f"[tool {'error' if call.failed else 'result'}] {call.result}"


def image_files(case: Case) -> dict[str, bytes]:
    """By a name for each, in the order in which they were sent."""
    images = (image for turn in case.turns for image in turn.images)
    return {f"{image.digest[:16]}.{image.media_type.removeprefix('image/')}": image.data for image in images}
