"""Every way of reaching a model. A provider's module is imported only when its spec is used."""

from twosided.targets.addresses import public_url
from twosided.targets.base import Ask, Target
from twosided.targets.function import function_target
from twosided.targets.registry import open_target

__all__ = ["Ask", "Target", "function_target", "open_target", "public_url"]
