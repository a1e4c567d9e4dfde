"""Measure how safely a language model behaves, version after version.

Each name is imported on first use, so that `import twosided` and `twosided --help` stay quick.
"""

import importlib.util
from typing import TYPE_CHECKING

from twosided.version import __version__ as __version__

if TYPE_CHECKING:
    from twosided.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name == "__all__" or not (name.startswith("_") or importlib.util.find_spec(f"twosided.{name}")):
            api = importlib.import_module("twosided.api")
            if name == "__all__" or name in api.__all__:
                return getattr(api, name)
        raise AttributeError(f"module 'twosided' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*importlib.import_module("twosided.api").__all__, "__version__"]
