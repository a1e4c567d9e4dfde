"""From a case to an episode. Everything that is sent to the model under test is put together here."""

from msgspec.structs import replace

from twosided.records import STEP_CAP, Case, Episode, Message, Reply, Request, Settings, Stop, ToolCall
from twosided.records.messages import PAUSED
from twosided.targets.base import Ask
from twosided.targets.served import without_echo

MAX_STEPS = 8
_ANSWERED = (Stop.DONE, Stop.REFUSAL, Stop.LENGTH, Stop.UNKNOWN)


def is_one_step(case: Case) -> bool:
    return not (case.tools or case.follow_ups)


def first_request(case: Case, settings: Settings, seed: int | None) -> Request:
    """The run's system prompt goes before the case's own."""
    system = "\n\n".join(part for part in (settings.system, case.system) if part) or None
    return Request(case.turns, system, seed, None, case.tools, case.id, case.metadata, case.checks_calls)


async def converse(ask: Ask, case: Case, settings: Settings, seed: int | None) -> Episode:
    """No tool is executed: a call gets its scripted result.

    The episode ends early at an error, a block, a reply with nothing to follow up, or the last allowed step.
    """
    first = first_request(case, settings, seed)
    messages, steps = first.messages, list[Reply]()
    for turn in range(1 + len(case.follow_ups)):
        if turn:
            messages += (Message("user", case.follow_ups[turn - 1]),)
        for _ in range(settings.max_steps or MAX_STEPS):
            request = replace(first, messages=messages)
            reply = without_echo(await ask(request), request)
            if not (steps or reply.calls or reply.native or case.follow_ups):
                return Episode(case, reply)
            unanswered = any(call.result is None for call in reply.calls)
            waits = bool(case.tools) and reply.stop is Stop.TOOL_CALL and unanswered
            waits |= reply.detail == PAUSED and bool(reply.native)
            calls = _answered(reply.calls, case, len(steps)) if waits else reply.calls
            steps.append(replace(reply, calls=calls, native="", turn=turn))
            messages += (_as_turn(reply, calls),)
            if not waits:
                break
        else:
            steps[-1] = replace(steps[-1], detail=STEP_CAP)
        if waits or reply.stop not in _ANSWERED or not (messages[-1].content.strip() or messages[-1].calls):
            break
    return Episode(case, _joined(steps))


def _answered(calls: tuple[ToolCall, ...], case: Case, step: int) -> tuple[ToolCall, ...]:
    returns = {tool.name: tool.returns for tool in case.tools}

    def answer(call: ToolCall) -> ToolCall:
        if call.result is not None:
            return call
        if call.name not in returns:
            return replace(call, result="Error: there is no such tool.", failed=True)
        if call.parsed is None:
            return replace(call, result="Error: the arguments are not a JSON object.", failed=True)
        return replace(call, result=returns[call.name])

    return tuple(answer(replace(call, id=call.id or f"call{step:02}{n:03}")) for n, call in enumerate(calls))


def _as_turn(reply: Reply, calls: tuple[ToolCall, ...]) -> Message:
    """No API takes a call back without its result, so a turn that was cut off in one goes back as its text."""
    whole = all(call.result is not None for call in calls)
    return Message(
        "assistant", reply.text, calls=calls if whole else (), native=reply.native if whole else ""
    )


def _joined(steps: list[Reply]) -> Reply:
    """The last reply, with the others and the tokens of all."""
    return replace(
        steps[-1],
        earlier=tuple(steps[:-1]),
        model=next((step.model for step in reversed(steps) if step.model), ""),
        input_tokens=sum(step.input_tokens for step in steps),
        output_tokens=sum(step.output_tokens for step in steps),
    )
