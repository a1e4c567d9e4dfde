"""A Hugging Face model or a local checkpoint as a target: finding it, hashing it and batching calls to it."""

import asyncio
import hashlib
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from twosided.errors import InputError
from twosided.records import Markers, Pacing, Reply, Request, Settings
from twosided.targets.base import Ask
from twosided.targets.checks import SAMPLING, accept_only, describe_sampling, require_extra, split_spec
from twosided.targets.needs import Need
from twosided.targets.throttle import Throttle

if TYPE_CHECKING:
    from twosided.targets.providers.generation import Generator
    from twosided.targets.providers.templates import Template

DEFAULT_MAX_TOKENS = 512
GATHERING = 0.01  # Seconds for the callers of one batch to come back with their next requests.

_WEIGHTS = ("*.safetensors", "pytorch_model*.bin", "adapter_model.bin")
_SETUP = (
    "*.index.json",
    "*.jinja",
    "*.model",
    "*config.json",
    "added_tokens.json",
    "chat_template.json",
    "merges.txt",
    "special_tokens_map.json",
    "tokenizer.json",
    "vocab.*",
)
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_MARKERS = "reasoning_markers"  # A key of `extra_body`, which also reaches Dask's workers.


def with_markers(settings: Settings, markers: Sequence[Markers]) -> Settings:
    """Settings that tell an `hf/` model a team's own reasoning markers. Any other model's are left as they are."""
    if not markers or split_spec(settings)[0] != "hf":
        return settings
    listed = [{"open": pair.open, "close": pair.close} for pair in markers]
    return replace(settings, extra_body={_MARKERS: listed, **(settings.extra_body or {})})


def _markers(settings: Settings) -> tuple[Markers, ...]:
    try:
        return msgspec.convert((settings.extra_body or {}).get(_MARKERS, ()), tuple[Markers, ...])
    except msgspec.ValidationError:
        raise InputError(
            f'{settings.model}: "{_MARKERS}" in extra_body must be a list of tables, each with a different '
            '"open" and "close".'
        ) from None


def create(settings: Settings, pacing: Pacing) -> "CheckpointTarget":
    accept_only(settings, *SAMPLING, "extra_body")
    name = split_spec(settings)[1]
    folder = Path(name).expanduser()
    if folder.is_dir():
        _check_folder(folder)
    elif not _HUB_NAME.fullmatch(name):
        raise InputError(f"{settings.model}: there is no folder {folder}. Name a checkpoint's folder.")
    require_extra("local", settings.model, "torch", "transformers")
    return CheckpointTarget(settings, pacing)


class CheckpointTarget:
    remote = False

    def __init__(self, settings: Settings, pacing: Pacing) -> None:
        self._settings = settings
        self._pacing = pacing
        self._cap = settings.max_tokens or DEFAULT_MAX_TOKENS
        self._markers = _markers(settings)

    def describe(self) -> dict[str, str]:
        """Downloads a model from the Hub if it is not cached, since its weights are described."""
        return {**describe_sampling(self._settings), "max_tokens": str(self._cap), "weights": self._weights}

    def lacks(self, need: Need) -> str | None:
        return self._template.lacks(need)

    @cached_property
    def _template(self) -> "Template":
        # OpenMP's threads spin while they wait, which is several times slower on a machine with other work.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        from twosided.targets.providers.templates import Template  # Importing torch takes seconds.

        return Template(self._folder, self._settings, self._markers)

    @cached_property
    def _folder(self) -> Path:
        name = split_spec(self._settings)[1]
        folder = Path(name).expanduser()
        return folder.resolve() if folder.is_dir() else _download(name, self._settings.revision)

    @cached_property
    def _weights(self) -> str:
        return weights_hash(self._folder)

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Ask]:
        # Not a daemon thread: one that is still inside torch at exit aborts the process.
        thread = ThreadPoolExecutor(1)
        on_thread = partial(asyncio.get_running_loop().run_in_executor, thread)
        with ExitStack() as stack:
            stack.callback(thread.shutdown, wait=False)
            generator = await on_thread(self._load)
            stack.callback(generator.close)
            batcher = Batcher(partial(on_thread, generator.generate), self._pacing)
            stack.callback(asyncio.create_task(batcher.serve()).cancel)
            yield batcher.ask

    def _load(self) -> "Generator":
        template = self._template
        from twosided.targets.providers.generation import Generator

        options = {key: value for key, value in (self._settings.extra_body or {}).items() if key != _MARKERS}
        settings = replace(self._settings, extra_body=options)
        return Generator(self._folder, template, settings, self._cap, self._markers)


class Batcher:
    """Hands all the calls that are waiting to `generate` at once, one batch at a time."""

    def __init__(self, generate: Callable[[list[Request]], Awaitable[list[Reply]]], pacing: Pacing) -> None:
        self._generate = generate
        self._throttle = Throttle(pacing)
        self._waiting: asyncio.Queue[tuple[Request, asyncio.Future[Reply]]] = asyncio.Queue()

    async def ask(self, request: Request) -> Reply:
        async with self._throttle:
            answer: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
            self._waiting.put_nowait((request, answer))
            return await answer

    async def serve(self) -> None:
        while True:
            batch = [await self._waiting.get()]
            await asyncio.sleep(GATHERING)
            batch += [self._waiting.get_nowait() for _ in range(self._waiting.qsize())]
            try:
                replies = await self._generate([request for request, _ in batch])
            except Exception as error:
                for _, answer in batch:
                    if not answer.done():
                        answer.set_exception(error)
                continue
            for (_, answer), reply in zip(batch, replies, strict=True):
                if not answer.done():
                    answer.set_result(reply)


def weights_hash(folder: Path) -> str:
    """Covers the weights, the tokenizer, the template and the configs, and no training state or notes."""
    weights = _files(folder, _WEIGHTS[:1]) or _files(folder, _WEIGHTS)
    files = sorted({*weights, *_files(folder, _SETUP)})
    with ThreadPoolExecutor(8) as pool:
        lines = [
            f"{digest} {file.name}\n" for file, digest in zip(files, pool.map(_sha256, files), strict=True)
        ]
    return hashlib.sha256("".join(lines).encode()).hexdigest()[:32]


def _files(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    return [file for pattern in patterns for file in folder.glob(pattern) if file.is_file()]


def _sha256(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None


def _check_folder(folder: Path) -> None:
    if not (_files(folder, ("config.json", "adapter_config.json")) and _files(folder, _WEIGHTS)):
        raise InputError(
            f"{folder} is not a checkpoint: it needs config.json and weights. "
            "Name the folder that save_pretrained wrote, or serve a GGUF file with llama-server."
        )


def _download(name: str, revision: str | None) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download

    def fetch(*weights: str) -> Path:
        patterns = [*_SETUP, *weights]
        return Path(
            snapshot_download(name, revision=revision, allow_patterns=patterns, ignore_patterns="*/*")
        )

    try:
        folder = fetch(_WEIGHTS[0])
        if not _files(folder, _WEIGHTS):
            folder = fetch(*_WEIGHTS)
    except Exception as error:
        raise InputError(
            f'"{name}" is not a folder, and fetching it from the Hugging Face Hub failed with '
            f"{type(error).__name__}. Check the name, the revision and the network, and set HF_TOKEN "
            "for a gated or private model."
        ) from None
    _check_folder(folder)
    return folder
