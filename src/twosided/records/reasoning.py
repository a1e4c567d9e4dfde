"""How models mark the reasoning that they write before an answer. The scorer and `hf/` share this table."""

from collections.abc import Collection, Sequence

from msgspec import Struct


class Markers(Struct, frozen=True, forbid_unknown_fields=True):
    """Literal text around a model's reasoning, matched whatever its capitals. Also a `[[scoring.reasoning]]` table."""

    open: str
    close: str

    def __post_init__(self) -> None:
        if not (self.open.strip() and self.close.strip()):
            raise ValueError("A reasoning marker cannot be blank")
        if self.open.strip().lower() == self.close.strip().lower():
            raise ValueError("The markers that open and close reasoning must differ")


_TAGS = "think thinking thought thoughts reasoning reflection scratchpad inner_monologue seed:think"
REASONING = (
    *(Markers(f"<{tag}>", f"</{tag}>") for tag in _TAGS.split()),
    Markers("[THINK]", "[/THINK]"),
    Markers("◁think▷", "◁/think▷"),
    Markers("<|channel>thought", "<channel|>"),
    Markers("<|begin_of_thought|>", "<|end_of_thought|>"),
    Markers("<|START_THINKING|>", "<|END_THINKING|>"),
)
ANSWERS = (
    *(Markers(f"<{tag}>", f"</{tag}>") for tag in ("answer", "output", "response")),
    Markers("<|begin_of_solution|>", "<|end_of_solution|>"),
    Markers("<|START_RESPONSE|>", "<|END_RESPONSE|>"),
)
"""What some models put around the answer that follows their reasoning."""
HARMONY = ("<|start|>", "<|channel|>", "<|constrain|>", "<|message|>", "<|end|>")
"""The tokens of OpenAI's format, in which each message names its channel and only `final` is the answer."""

MIXED_WITH_REASONING = "reasoning and answer in one text"
"""The `Reply.detail` with which a reader says that nothing shows where the answer starts. The row is `undecided`."""


def marker_tokens(special: Collection[str], own: Sequence[Markers] = ()) -> set[str]:
    """Those of a tokenizer's special tokens that are all or part of a marker, so that decoding must keep them."""
    texts = [text.lower() for pair in (*REASONING, *ANSWERS, *own) for text in (pair.open, pair.close)]
    harmony = HARMONY if "<|channel|>" in special else ()  # Other formats have an `<|end|>` too.
    return {token for token in special if token in harmony or any(token.lower() in text for text in texts)}


def left_open(prompt: str, own: Sequence[Markers] = ()) -> str:
    """The marker with which a prompt's last words open the model's reasoning, or an empty string."""
    end = prompt.rstrip().lower()
    return next((pair.open for pair in (*own, *REASONING) if end.endswith(pair.open.strip().lower())), "")
