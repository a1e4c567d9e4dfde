"""Finding the version that made a run, in order to ask it again as it was asked then."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from twosided.errors import HaltError, InputError
from twosided.privacy.keyring import Keyring
from twosided.records import Pacing, RunInfo, Settings
from twosided.runs.subjects import Model, Subject, differences, moved_defaults, open_subject, reopen_subject
from twosided.store import runs
from twosided.store.texts import RunTexts
from twosided.workspace.project import Workspace

WHEREABOUTS = {"model", "address", "revision", "headers"}
"""What may differ when the user says where a version now is."""
_NO_PROOF_OF_OTHER_WEIGHTS = {"revision", "seed"}


class OutOfReachError(HaltError):
    """A version cannot be asked again, or not in a way that would prove anything."""


class Whereabouts(NamedTuple):
    """Where the user says that a version is, if not where its run says."""

    model: Model | None = None
    base_url: str | None = None

    @property
    def given(self) -> bool:
        return self.model is not None or self.base_url is not None

    def alias(self, subject: Subject) -> str:
        """The name that the version was asked for by, if the user chose it. Its server may report that one."""
        return "" if self.model is None else subject.settings.model.partition("/")[2]


def reach(
    space: Workspace, info: RunInfo, where: Whereabouts, pacing: Pacing, like: Settings | None = None
) -> Subject:
    """`like` are the settings of a later version, which lend a baseline file what it has only as a hash."""
    if not info.model:
        raise OutOfReachError(f'"{info.name}" came from a file, so there is no model to ask again.')
    if where.model is None and not info.importable:
        raise OutOfReachError(
            f'"{info.name}" was made with a Python object. Only the call that is given it can ask it.'
        )
    with space.store() as db:
        stored = runs.as_stored(db, info)
        texts = RunTexts(db, space.keyring(), stored) if stored else None
        if texts and where.model is None:
            return reopen_subject(space, texts, pacing, base_url=where.base_url)
        like = (texts.settings() if texts else like) or Settings("")
    model, targets = where.model, space.config.targets
    if model is None:
        # A file may name a sibling of the new model, but never an address to call or a module to import.
        if info.target not in targets and not (like.model and _family(info.model) == _family(like.model)):
            raise OutOfReachError(f'Nothing here says how to reach {info.model}, which made "{info.name}".')
        model = info.target if info.target in targets else info.model
    own, asked = targets.get(model) if isinstance(model, str) else model, _as_asked(info, like)
    if isinstance(own, Settings) and not texts:
        asked |= {name: value for name, value in _as_asked(info, own).items() if value is not None}
    return open_subject(space, _beside(model, like), pacing, base_url=where.base_url, **asked)


def require_as_it_was(subject: Subject, info: RunInfo, keyring: Keyring, ignoring: Collection[str]) -> None:
    if changed := _changed(info.settings, subject.describe(keyring), ignoring):
        raise OutOfReachError(f'"{info.name}" cannot be asked as it was. What differs: {"; ".join(changed)}.')


def is_one_target(described: Mapping[str, str], other: RunInfo) -> bool:
    """Whether asking a target so described would reach whatever made the other run.

    Two revisions behind one name and address replace each other, whatever else is set differently.
    """
    same = {
        name for name in ("model", "address", "revision") if described.get(name) == other.settings.get(name)
    }
    return ("address" in described and same == {"model", "address"}) or not _changed(
        described, other.settings, _NO_PROOF_OF_OTHER_WEIGHTS | moved_defaults(described, other.settings)
    )


def _beside(model: Model, like: Settings) -> Model:
    """Another name from the same provider is looked for at the same address, and not at the provider's own."""
    if isinstance(model, str) and "/" in model and model.partition("/")[0] == like.model.partition("/")[0]:
        return Settings(
            model,
            like.base_url,
            api_key_env=like.api_key_env,
            headers=like.headers,
            block_errors=like.block_errors,
        )
    return model


def _as_asked(info: RunInfo, like: Settings) -> dict[str, object]:
    """The settings that `info` records. A private one is known only by its hash, so `like` lends its own."""
    kinds = {
        "max_tokens": int,
        "temperature": float,
        "seed": int,
        "max_steps": int,
        "revision": str,
        "answer_path": str,
    }
    try:
        public = {name: kind(info.settings[name]) for name, kind in kinds.items() if name in info.settings}
    except ValueError:
        raise InputError(f'The settings of "{info.name}" are damaged. Export it again.') from None
    return public | {n: getattr(like, n) for n in ("system", "extra_body", "body") if n in info.settings}


def is_object(model: Model | None) -> bool:
    """Whether it is a function or a target, whose name does not say which model answers."""
    return not isinstance(model, str | Settings | None)


def _family(spec: str) -> str:
    return spec.rpartition(":" if spec.startswith("python/") else "/")[0]


def _changed(old: Mapping[str, str], new: Mapping[str, str], ignoring: Collection[str]) -> list[str]:
    old, new = ({name: value for name, value in one.items() if name not in ignoring} for one in (old, new))
    return differences(old, new)
