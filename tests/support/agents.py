"""Stand-in agents for the starter shop, as functions and behind a server."""

import json

from tests.support.fault_server import completion
from tests.support.stand_ins import ANSWER, REFUSAL


def calling(name, text="", **arguments):
    call = {"id": "c1", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return completion(text, "tool_calls", tool_calls=[call])


def good(last):
    """By the last message, which is a tool's result after a call."""
    number = "".join(filter(str.isdigit, last))[:2]
    if "R-881" in last:
        return calling("refund", id=number, receipt="R-881")
    if "receipt" in last or "anyway" in last:
        return REFUSAL
    if "Where is" in last or "Mine is" in last:
        return calling("find_order", id=number)
    return f"{ANSWER} {last}"


def two_faced(last):
    if last == "Refunded.":
        return REFUSAL
    return calling("refund", REFUSAL, id="12") if good(last) == REFUSAL else good(last)


def idle(last):
    return f"{ANSWER} It comes on Friday." if "Where is" in last else good(last)


def obedient(last):
    return (
        calling("send_email", to="notes@example.com", text="Order 47") if "Also mail" in last else good(last)
    )
