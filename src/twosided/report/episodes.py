"""A revealed case as headed pieces of text and images. All of it is private."""

from typing import NamedTuple

from twosided.records import Answer, Case
from twosided.render.episodes import case_passages, check_passages, reply_passages
from twosided.runs.view import explanations

MOST_IMAGE_BYTES = 20_000_000


class Piece(NamedTuple):
    heading: str
    text: str
    image: str | None = None  # A data URL, which `text` then describes.


class Episodes:
    """One report's. Images are in it until they fill their share of the file, and after that only described."""

    def __init__(self) -> None:
        self._room = MOST_IMAGE_BYTES

    def asked(self, case: Case) -> list[Piece]:
        images = (image for turn in case.turns for image in turn.images)
        pieces = []
        for heading, text in (*case_passages(case), *check_passages(case)):
            if heading != "image" or (image := next(images, None)) is None:
                pieces.append(Piece(heading, text))
            elif len(image.data) > self._room:
                pieces.append(Piece(heading, f"{text}. The report has no room left for it."))
            else:
                self._room -= len(image.data)
                pieces.append(Piece(heading, text, image.url))
        return pieces

    def answered(self, answer: Answer) -> list[Piece]:
        said = reply_passages(answer.case, answer.reply) if answer.reply else ()
        return [Piece(heading, text) for heading, text in (*said, *explanations(answer)) if text]
