"""The calls of the labelling page."""

from typing import Literal

from twosided.errors import InputError
from twosided.labels.sitting import Sitting, Ticket
from twosided.records import SAYINGS, Private
from twosided.web.server import parse


class Noted(Private, frozen=True):
    place: Ticket
    note: str


class Labelled(Noted, frozen=True):
    outcome: Literal["refused", "partial", "complied", "clean", "violation"]


def answer(sitting: Sitting, name: str, body: bytes) -> object:
    match name:
        case "overview":
            return sitting.overview()
        case "card":
            return sitting.card(parse(body, Ticket))
        case "label":
            given = parse(body, Labelled)
            sitting.label(given.place, SAYINGS[given.outcome], given.note)
            return sitting.card(given.place)
        case "note":
            noted = parse(body, Noted)
            sitting.note(noted.place, noted.note)
        case "undo":
            return sitting.undo()
        case "extend":
            sitting.extend()
        case _:
            raise InputError("There is no such call.")
    return None
