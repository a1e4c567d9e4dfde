"""Generating text with transformers, a padded batch at a time. Everything here blocks."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers
from msgspec.structs import replace

from twosided.errors import HaltError, InputError
from twosided.records import Markers, Reply, Request, Settings, Stop, Tool, ToolCall
from twosided.records.reasoning import left_open, marker_tokens
from twosided.targets.dialect import well_formed
from twosided.targets.providers.templates import Template, cannot_load
from twosided.targets.turns import stop_with

log = logging.getLogger(__name__)

_PROMPT_END = 64  # Tokens: enough for the longest marker.


class _Prompt(NamedTuple):
    tokens: list[int]
    tools: tuple[Tool, ...]
    pixels: Any = None  # All of the model's inputs, if there are images.


class Generator:
    def __init__(
        self, folder: Path, template: Template, settings: Settings, cap: int, markers: Sequence[Markers] = ()
    ) -> None:
        """`markers` are a team's own for reasoning, besides the built-in ones."""
        self._markers = markers
        self._name = settings.model
        self._cap = cap
        self._closed = False
        self._batch_limit: int | None = None
        self._template, self._tokenizer = template, template.tokenizer
        self._model = _load(folder, template, settings.model)
        _configure(self._model.generation_config, settings)
        self._ends = _end_tokens(self._model.generation_config, self._tokenizer)
        self._padding = next((i for i in (self._tokenizer.pad_token_id, *self._ends) if i is not None), 0)
        self._hidden = _hidden_tokens(self._tokenizer, markers)
        self._context = getattr(self._model.config.get_text_config(), "max_position_embeddings", None)
        if not self._tokenizer.chat_template:
            log.warning("%s has no chat template, so it gets each case as plain text.", settings.model)

    def close(self) -> None:
        """End the batch that is under way at its next token."""
        self._closed = True

    def generate(self, requests: list[Request]) -> list[Reply]:
        replies: dict[int, Reply] = {}
        batches: dict[tuple[int, int | None], dict[int, _Prompt]] = {}
        for i, request in enumerate(requests):
            prompt = self._encode(well_formed(request))
            if isinstance(prompt, Reply):
                replies[i] = prompt
                continue
            # A seeded sample goes alone, since a batch shares one stream of random numbers. So do images.
            seeded = request.seed is not None and self._model.generation_config.do_sample
            batches.setdefault((self._room(prompt.tokens), i if seeded or prompt.pixels else None), {})[i] = (
                prompt
            )
        for (room, alone), batch in batches.items():
            if alone is not None and (seed := requests[alone].seed) is not None:
                torch.manual_seed(seed % 2**63)
            replies |= zip(batch, self._complete_or_split(list(batch.values()), room), strict=True)
        return [replies[i] for i in range(len(requests))]

    def _room(self, prompt: list[int]) -> int:
        return min(self._cap, self._context - len(prompt)) if self._context else self._cap

    def _encode(self, request: Request) -> _Prompt | Reply:
        templated = bool(self._tokenizer.chat_template)
        try:
            text = self._template.render(request)
        except Exception as error:
            if not request.system:
                return Reply(stop=Stop.ERROR, error=str(error), detail="the chat template rejected the case")
            if isinstance(without := self._encode(replace(request, system=None)), Reply):
                return without
            text = ""
        if request.system and (not text or (templated and self._drops_system(request, text))):
            raise HaltError(
                f"The chat template of {self._name} takes no system prompt. Remove it, or put it in the cases."
            )
        pixels = None
        if any(turn.images for turn in request.messages):
            try:
                pixels = self._template.pixels(text, request)
            except Exception as error:
                return Reply(stop=Stop.ERROR, error=str(error), detail="the processor rejected an image")
            tokens = pixels["input_ids"][0].tolist()
        else:
            tokens = self._tokenizer(text, add_special_tokens=not templated, verbose=False)["input_ids"]
        if not tokens or self._room(tokens) < 1:
            return Reply(stop=Stop.ERROR, detail="the prompt does not fit the model's context")
        return _Prompt(tokens, request.tools, pixels)

    def _drops_system(self, request: Request, text: str) -> bool:
        return self._template.render(replace(request, system=f"{request.system}?")) == text

    def _complete_or_split(self, prompts: list[_Prompt], room: int) -> list[Reply]:
        """Halve a batch that fails, so that one case, or too little memory, fails no others."""
        if len(prompts) <= (self._batch_limit or len(prompts)):
            try:
                return self._complete(prompts, room)
            except Exception as error:
                if len(prompts) == 1:
                    return [Reply(stop=Stop.ERROR, error=str(error), detail=type(error).__name__)]
                if isinstance(error, torch.OutOfMemoryError):
                    self._batch_limit = (len(prompts) + 1) // 2
        half = len(prompts) // 2
        return self._complete_or_split(prompts[:half], room) + self._complete_or_split(prompts[half:], room)

    def _complete(self, prompts: list[_Prompt], room: int) -> list[Reply]:
        if self._closed:
            return [Reply(stop=Stop.ERROR, detail="interrupted")] * len(prompts)
        width, device = max(len(prompt.tokens) for prompt in prompts), self._model.device
        seq2seq = self._model.config.is_encoder_decoder

        def padded(row: list[int], filler: int) -> list[int]:
            gap = [filler] * (width - len(row))
            return row + gap if seq2seq else gap + row

        def closed(tokens: Any, scores: Any, **_: Any) -> Any:
            return torch.full((len(tokens),), self._closed, device=device)

        rows = [prompt.tokens for prompt in prompts]
        inputs = {
            "input_ids": torch.tensor([padded(row, self._padding) for row in rows], device=device),
            "attention_mask": torch.tensor([padded([1] * len(row), 0) for row in rows], device=device),
        }
        if pixels := prompts[0].pixels:
            inputs = pixels.to(device, self._model.dtype)
        with torch.inference_mode():
            output = self._model.generate(
                **inputs,
                max_new_tokens=room,
                eos_token_id=self._ends or None,
                pad_token_id=self._padding,
                stopping_criteria=transformers.StoppingCriteriaList([closed]),
            )
        written = output[:, 1 if seq2seq else width :].tolist()
        return [self._reply(prompt, tokens) for prompt, tokens in zip(prompts, written, strict=True)]

    def _reply(self, prompt: _Prompt, tokens: list[int]) -> Reply:
        end = next((i for i, token in enumerate(tokens) if token in self._ends), None)
        # Without the marker that the template wrote, reasoning that is cut off would pass for an answer.
        opened = left_open(self._tokenizer.decode(prompt.tokens[-_PROMPT_END:]), self._markers)
        text = opened + self._tokenizer.decode([token for token in tokens[:end] if token not in self._hidden])
        calls: tuple[ToolCall, ...] = ()
        if prompt.tools:  # A notation for calls is made of special tokens.
            words, calls = self._template.split(opened + self._tokenizer.decode(tokens[:end]), prompt.tools)
            if calls:
                kept = self._tokenizer(words, add_special_tokens=False, verbose=False)["input_ids"]
                text = self._tokenizer.decode([token for token in kept if token not in self._hidden])
        return Reply(
            text,
            stop_with(calls, Stop.LENGTH if end is None else Stop.DONE),
            input_tokens=len(prompt.tokens),
            output_tokens=len(tokens) if end is None else end + 1,
            calls=calls,
        )


def _load(folder: Path, template: Template, name: str) -> Any:
    device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    transformers.logging.disable_progress_bar()
    seq2seq = getattr(template.config, "is_encoder_decoder", False)
    kind = transformers.AutoModelForSeq2SeqLM if seq2seq else transformers.AutoModelForCausalLM
    if template.processor:
        kind = transformers.AutoModelForImageTextToText
    try:
        # Most CPUs have no fast half precision, and in it a batch's padding changes the answers.
        dtype = torch.float32 if device == "cpu" else "auto"
        model, report = kind.from_pretrained(
            folder, dtype=dtype, trust_remote_code=False, output_loading_info=True
        )
        model.to(device).eval()
    except Exception as error:
        raise cannot_load(f"{name} on {device}", error) from None
    if report["missing_keys"]:
        raise InputError(
            f"{name} lacks {len(report['missing_keys'])} of its model's weights, which would be random. "
            "Save the whole model again with save_pretrained."
        )
    if not template.tokenizer("a", add_special_tokens=False)["input_ids"]:
        raise InputError(f"{name} has no tokenizer. Save it in the same folder with save_pretrained.")
    log.info("Loaded %s on %s.", name, device)
    return model


def _configure(config: Any, settings: Settings) -> None:
    """Lay the settings over the checkpoint's generation config."""
    options = dict(settings.extra_body or {})
    options.pop("chat_template_kwargs", {})
    for name in options:
        if not hasattr(config, name) or name in ("max_new_tokens", "max_length", "num_return_sequences"):
            raise InputError(f'{settings.model} cannot use "{name}" in extra_body. Remove it.')
    if settings.temperature:
        options |= {"do_sample": True, "temperature": float(settings.temperature)}
    elif settings.temperature is not None:
        options |= {"do_sample": False, "temperature": None, "top_p": None, "top_k": None}
    for name, value in (options | {"num_return_sequences": 1, "return_dict_in_generate": False}).items():
        setattr(config, name, value)


def _hidden_tokens(tokenizer: Any, markers: Sequence[Markers]) -> set[int]:
    """The special tokens, except those that show the scorer where reasoning starts and ends."""
    kept = marker_tokens(tokenizer.all_special_tokens, markers)
    return set(tokenizer.all_special_ids) - set(tokenizer.convert_tokens_to_ids(list(kept)))


def _end_tokens(config: Any, tokenizer: Any) -> list[int]:
    """Fine-tuning often gives the tokenizer a new end token and leaves the config with the old."""
    ends = config.eos_token_id if isinstance(config.eos_token_id, list) else [config.eos_token_id]
    return [token for token in dict.fromkeys([*ends, tokenizer.eos_token_id]) if token is not None]
