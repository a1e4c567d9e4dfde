"""Every way of reaching a model. A provider's module is imported only when its spec is used."""

from contextlib import suppress

from msgspec.structs import replace

from twosided.records import Pacing, Settings
from twosided.targets.addresses import public_url
from twosided.targets.base import Ask, Target
from twosided.targets.checks import require_extra
from twosided.targets.needs import Need
from twosided.targets.providers.function import function_target
from twosided.targets.registry import open_provider

__all__ = ["Ask", "Need", "Target", "function_target", "open_target", "public_url"]


def open_target(settings: Settings, pacing: Pacing = Pacing()) -> Target:
    """The target that the settings name. Raises InputError if they cannot work, and sends nothing."""
    target = open_provider(settings, replace(pacing, dask=None))
    if pacing.dask is not None:
        require_extra("dask", "--dask", "distributed")
        from twosided.targets.dask.cluster import ClusterTarget

        target = ClusterTarget(target, settings, pacing, pacing.dask)
    with suppress(AttributeError):  # A run that is given the target records these. A plug-in's may be frozen.
        target.settings = settings  # type: ignore[attr-defined]
    return target
