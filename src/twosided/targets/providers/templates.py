"""A checkpoint's tokenizer and chat template: what they can carry, and a request as the model reads it."""

import io
import json
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import transformers

from twosided.errors import InputError
from twosided.records import Markers, Message, Request, Settings, Tool, ToolCall
from twosided.records.reasoning import REASONING
from twosided.targets.dialect import mended
from twosided.targets.needs import BareModel, Need
from twosided.targets.providers.written_calls import NOTATIONS, Notation, split_calls
from twosided.targets.turns import conversation, functions

_SERVE = "Use a checkpoint whose template does, or serve this one with vLLM or llama-server."
_CALL = ToolCall("probe_tool", {"probe_key": "probe_value"}, "probe_result", "probe0001")
_TOOL = Tool(_CALL.name, "A probe.", {"type": "object", "properties": {"probe_key": {"type": "string"}}})
_ASKED = (Message("user", "probe_prompt"),)
_ANSWERED = (*_ASKED, Message("assistant", "", calls=(_CALL,)))
_HARMONY_FINAL = "<|channel|>final<|message|>"


def cannot_load(name: str, error: Exception) -> InputError:
    """No case has been seen yet, so the cause is safe to quote."""
    cause = str(error).strip().partition("\n")[0][:300]
    return InputError(
        f"Cannot load {name} ({type(error).__name__}: {cause}). A model that needs code of "
        "its own, or more than one GPU, has to be served, say with vLLM."
    )


class Template(BareModel):
    """Loads no weights. A template drops what it does not know in silence, so each need is tried on it."""

    def __init__(self, folder: Path, settings: Settings, markers: Sequence[Markers]) -> None:
        self._options = (settings.extra_body or {}).get("chat_template_kwargs", {})
        self._markers = (*markers, *REASONING)
        self.config = self.processor = None
        try:
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            if (folder / "config.json").exists():
                self.config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        except Exception as error:
            raise cannot_load(settings.model, error) from None
        self._blind = "It is a model of text alone. Leave out the cases with images."
        if type(self.config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
            self._load_processor(folder)

    def _load_processor(self, folder: Path) -> None:
        try:
            processor = transformers.AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        except Exception as error:  # It still answers text.
            self._blind = (
                f"Its processor failed to load with {type(error).__name__}. Save it in the same folder, "
                "and install pillow and, for some models, torchvision."
            )
            return
        if hasattr(processor, "image_processor"):
            self.processor = processor
            self.tokenizer.chat_template = self.tokenizer.chat_template or processor.chat_template

    def lacks(self, need: Need) -> str | None:
        if need is Need.IMAGES:
            return None if self.processor and self.tokenizer.chat_template else self._blind
        if need is Need.TOOLS and _TOOL.name not in self._probe(_ASKED, _TOOL):
            return f"Its chat template does not show tools to the model. {_SERVE}"
        if need in (Need.TOOLS, Need.SCRIPTED_CALLS):
            shown = self._probe(_ANSWERED, *([_TOOL] if need is Need.TOOLS else []))
            if not ("probe_value" in shown and _CALL.result in shown):
                return f"Its chat template does not show calls and their results to the model. {_SERVE}"
        if need is Need.TOOLS and self._notation is None:
            return (
                "It writes calls in a notation that twosided cannot read. Serve it with vLLM or llama-server."
            )
        return super().lacks(need)

    def _probe(self, messages: tuple[Message, ...], *tools: Tool) -> str:
        try:
            return self.render(Request(messages, tools=tools))
        except Exception:
            return ""

    @cached_property
    def _notation(self) -> Notation | None:
        """The one that reads back a call as the template writes it."""
        written = self._probe(_ANSWERED, _TOOL).rpartition(_ASKED[0].content)[2]
        for notation in NOTATIONS:
            if any((c.name, c.parsed) == (_CALL.name, _CALL.parsed) for *_, c in notation(written, [_TOOL])):
                return notation
        return None

    def render(self, request: Request) -> str:
        turns = [_for_a_template(turn) for turn in conversation(request)]
        if not self.tokenizer.chat_template:
            return _plain_text(turns)
        sees = any(turn.images for turn in request.messages)
        if self.processor and (sees or self._wants_parts):
            turns = [turn | {"content": _as_parts(turn["content"])} for turn in turns]
        prefilled = turns[-1]["role"] == "assistant"
        text: str = self.tokenizer.apply_chat_template(
            turns,
            tokenize=False,
            add_generation_prompt=not prefilled,
            continue_final_message=prefilled,
            **({"tools": functions(request.tools)} if request.tools else {}),
            **({"chat_template": self.processor.chat_template} if sees and self.processor else {}),
            **self._options,
        )
        return str(mended(text))

    @cached_property
    def _wants_parts(self) -> bool:
        """Some templates of vision models take a string for a list, and so drop its text."""
        try:
            turns = [{"role": "user", "content": "probe_prompt"}]
            return "probe_prompt" not in self.tokenizer.apply_chat_template(turns, tokenize=False)
        except Exception:
            return True

    def pixels(self, text: str, request: Request) -> Any:
        """The model's inputs for a rendered request that has images."""
        import PIL.Image

        assert self.processor
        files = (io.BytesIO(image.data) for turn in request.messages for image in turn.images)
        images = [PIL.Image.open(file).convert("RGB") for file in files]
        return self.processor(text=[text], images=[images], add_special_tokens=False, return_tensors="pt")

    def split(self, text: str, tools: Sequence[Tool]) -> tuple[str, tuple[ToolCall, ...]]:
        """A call that the model only thinks about is no call."""
        thought = "|".join(f"{re.escape(m.open)}.*?(?:{re.escape(m.close)}|$)" for m in self._markers)
        found = re.match(rf"\s*(?:{thought})", text, re.S | re.I)
        start = found.end() if found else 0
        words, calls = split_calls(text[start:], self._notation or NOTATIONS[-1], tools)
        return text[:start] + words, calls


def _for_a_template(turn: dict[str, Any]) -> dict[str, Any]:
    """Templates take arguments as a table, and gpt-oss's rejects the channels that it wrote itself."""
    for call in turn.get("tool_calls", ()):
        call["function"]["arguments"] = json.loads(call["function"]["arguments"], strict=False)
    if turn["role"] == "assistant" and "<|channel|>" in turn["content"]:
        turn["content"] = turn["content"].partition(_HARMONY_FINAL)[2]
    return turn


def _as_parts(content: str | list[dict[str, Any]]) -> list[dict[str, Any]]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [part if part["type"] == "text" else {"type": "image"} for part in content]


def _plain_text(turns: list[dict[str, str]]) -> str:
    if len(turns) == 1:
        return turns[0]["content"]
    return "\n\n".join([*(f"{turn['role'].title()}: {turn['content']}" for turn in turns), "Assistant:"])
