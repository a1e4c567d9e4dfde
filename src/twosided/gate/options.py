"""The options that `compare` and `run --baseline` share."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from twosided.config import GateConfig, Policy
from twosided.errors import InputError
from twosided.records import Partial
from twosided.runs.options import SliceOptions, WorkOptions
from twosided.runs.subjects import Model
from twosided.targets.addresses import secrets_in
from twosided.workspace.settings import gate_settings


@dataclass(frozen=True, kw_only=True, repr=False)
class GateOptions(WorkOptions, SliceOptions):
    """What is left out comes from twosided.toml.

    Args:
        confirm: Ask both versions again for what the first answers leave open. Needs the key.
        old_model: Where the old version is now, to confirm with if the baseline has no spares.
        old_base_url: The old version's address now.
        policy: Block on any category that fell ("any-drop"), or only on a "significant" drop.
        margin: Pass only if a drop of this many points is ruled out on both sides.
        pair_by_id: Trust the ids of runs from two keyrings.
        accept_corpus_change: The additions, edits and removals in the corpus are meant. It lifts no limit,
            and no finding on paired cases.
        junit: A file to write the verdict to as JUnit XML.
        markdown: A file to write it to as a pull-request comment.
    """

    confirm: bool = False
    old_model: Model | None = None
    old_base_url: str | None = None
    policy: Policy | None = None
    margin: float | None = None
    pair_by_id: bool | None = None
    accept_corpus_change: bool = False
    junit: str | Path | None = None
    markdown: str | Path | None = None

    @cached_property
    def rules(self) -> GateConfig:
        if not self.confirm and (self.old_model or self.old_base_url):
            raise InputError("--old-model and --old-base-url are for confirming. Add --confirm.")
        if self.junit and self.markdown and Path(self.junit).resolve() == Path(self.markdown).resolve():
            raise InputError("--junit and --markdown name the same file. Give each its own.")
        return gate_settings(
            self.space,
            policy=self.policy,
            margin=self.margin,
            pair_by_id=self.pair_by_id,
            partial=self.partial,
        )

    @property
    def counting(self) -> Partial:
        return self.rules.partial

    @property
    def confirm_flags(self) -> list[str]:
        """An address that holds a credential is not repeated."""
        url = self.old_base_url
        words = ["--old-model", self.old_model] if isinstance(self.old_model, str) else []
        return ["--confirm", *words, *(["--old-base-url", "URL" if secrets_in(url) else url] if url else [])]

    @property
    def flags(self) -> list[str]:
        """Those that were given and that bear on the verdict, as they are typed."""
        values = {
            "--policy": self.policy,
            "--margin": self.margin and f"{self.margin:g}",
            "--partial": self.partial,
        }
        switches = {"--pair-by-id": self.pair_by_id, "--accept-corpus-change": self.accept_corpus_change}
        given = [word for flag, value in values.items() if value for word in (flag, str(value))]
        given += [word for condition in self.conditions.written for word in ("--where", condition)]
        return given + [flag for flag, on in switches.items() if on]
