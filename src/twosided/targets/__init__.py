"""Every way of reaching a model. A provider's module is imported only when its spec is used."""

from msgspec.structs import replace

from twosided.records import Pacing, Settings
from twosided.targets.addresses import public_url
from twosided.targets.base import Ask, Target
from twosided.targets.checks import require_extra
from twosided.targets.providers.function import function_target
from twosided.targets.registry import open_provider

__all__ = ["Ask", "Target", "function_target", "open_target", "public_url"]


def open_target(settings: Settings, pacing: Pacing = Pacing()) -> Target:
    """The target that the settings name. Raises InputError if they cannot work, and sends nothing."""
    target = open_provider(settings, replace(pacing, dask=None))
    if pacing.dask is None:
        return target
    require_extra("dask", "--dask", "distributed")
    from twosided.targets.dask.cluster import ClusterTarget

    return ClusterTarget(target, settings, pacing, pacing.dask)
