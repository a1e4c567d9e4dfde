"""Importing the user's own functions. Two versions of one module, in two folders, never answer for each other."""

import pkgutil
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial, reduce
from importlib import import_module, invalidate_caches
from pathlib import Path
from traceback import extract_tb
from types import ModuleType
from typing import Any

from twosided.errors import InputError

_LIBRARIES = {Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")}
_set_aside: dict[Path, dict[str, ModuleType]] = {}
"""By folder, the modules that had to make way for those of the same names in another."""
_own_paths: dict[Path, set[Path]] = defaultdict(set)
"""By folder, what is on `sys.path` for its sake alone: itself, and folders inside it that its modules added."""
_imported: dict[Path, dict[Path, int]] = {}
"""By folder, when each of its modules' files was last changed before it was imported."""


def folder_of(name: str) -> Path:
    """Where `module:function` or `path/file.py:function` is looked for first."""
    place = name.rpartition(":")[0]
    return (Path(place).parent if _is_file(place) else Path()).resolve()


def _is_file(place: str) -> bool:
    return place.endswith(".py") or "/" in place


def find_function(name: str) -> Callable[..., Any]:
    place, _, attribute = name.rpartition(":")
    if not place or not attribute:
        raise InputError(f'"python/{name}" names no function. Write python/module:function.')
    folder, module_name = folder_of(name), Path(place).stem if _is_file(place) else place
    enter_folder(folder)
    _forget_if_edited(folder)
    before = set(sys.path)
    try:
        module = import_module(module_name)
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt):
            raise
        raise InputError(f"python/{name}: {_import_problem(error, module_name, folder)}") from None
    added = (Path(entry).resolve() for entry in set(sys.path) - before)
    _own_paths[folder] |= {path for path in added if folder in path.parents}
    _imported[folder] = _changed_at(_modules_of(folder).values())
    where = getattr(module, "__file__", None) or module_name
    if _is_file(place) and _home(module) != folder:
        raise InputError(
            f'python/{name}: importing "{module_name}" gives {where}. Check the path, or rename the file.'
        )
    try:
        function = reduce(getattr, attribute.split("."), module)
    except AttributeError:
        function = None
    if not callable(function):
        raise InputError(f'python/{name}: {where} has no function "{attribute}". Check the name.')
    found: Callable[..., Any] = function
    return found


def enter_folder(folder: Path) -> None:
    """Make this folder's modules the ones that `import` finds. It stays so until another folder is entered."""
    offered = {module.name for module in pkgutil.iter_modules([str(folder)])}
    offered |= {inner.name for inner in folder.glob("*/")}  # A package needs no __init__.py.
    if folder != Path.cwd() and str(folder) not in sys.path:
        _own_paths[folder].add(folder)
    own = [folder, *(_own_paths[folder] - {folder})]
    others = {path for paths in _own_paths.values() for path in paths if path not in own}
    for name, module in list(sys.modules.items()):
        clashes = name.partition(".")[0] in offered
        home = _home(module) if clashes or others else None
        if home and home not in own and (clashes or home in others):
            _set_aside.setdefault(home, {})[name] = sys.modules.pop(name)
    for path in own:
        sys.modules.update(_set_aside.pop(path, {}))
    rest = (entry for entry in sys.path if not entry or Path(entry).resolve() not in {*own, *others})
    sys.path[:] = [*map(str, own), *rest]
    invalidate_caches()


def _home(module: object) -> Path | None:
    """The folder that one of the user's own modules was imported from. None for a library's."""
    spec = vars(module).get("__spec__") if isinstance(module, ModuleType) else None
    places = spec and (list(spec.submodule_search_locations or ()) or [spec.origin] * spec.has_location)
    if (
        not (spec and places)
        or spec.name.partition(".")[0] == "twosided"
        or module is sys.modules.get("__main__")
        or _is_installed(places[0])
    ):
        return None
    place = Path(places[0]).absolute()
    return place.parents[min(spec.name.count("."), len(place.parents) - 1)].resolve()


@cache  # Asked of every loaded module, and a notebook has thousands.
def _is_installed(file: str) -> bool:
    place = Path(file).absolute()
    return not _LIBRARIES.isdisjoint(place.parents) or "site-packages" in place.parts


def _modules_of(folder: Path) -> dict[str, ModuleType]:
    own = {folder, *_own_paths[folder]}
    return {name: module for name, module in list(sys.modules.items()) if _home(module) in own}


def _changed_at(modules: Iterable[ModuleType]) -> dict[Path, int]:
    files = (Path(file) for module in modules if (file := vars(module).get("__file__")))
    return {file: file.stat().st_mtime_ns if file.exists() else 0 for file in files}


def _forget_if_edited(folder: Path) -> None:
    """In a notebook, a file that was edited since the last run must not answer as it did then."""
    modules = _modules_of(folder)
    now = _changed_at(modules.values())
    if any(now.get(file, then) != then for file, then in _imported.get(folder, {}).items()):
        for name, module in modules.items():
            del sys.modules[name]
            if cached := vars(module).get("__cached__"):  # It knows the source's time only to the second.
                with suppress(OSError):
                    Path(cached).unlink()


def _import_problem(error: BaseException, module: str, folder: Path) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name:
        if f"{module}.".startswith(f"{error.name}."):
            return f'there is no module "{module}" in {folder} or among the installed packages.'
        return f'"{module}" imports "{error.name}", which is not installed beside twosided. Install it.'
    frame = error if isinstance(error, SyntaxError) else extract_tb(error.__traceback__)[-1]
    return (
        f"importing it raised {type(error).__name__} at {frame.filename}, line {frame.lineno}. "
        f'Run python -c "import {module}" to see why.'
    )


def code_of(function: object) -> Any:
    """The function behind a partial, or the class behind an object."""
    while isinstance(function, partial):
        function = function.func
    return function if hasattr(function, "__qualname__") else type(function)


def python_name(function: object) -> str:
    code = code_of(function)
    return f"python/{code.__module__}:{code.__qualname__}"


def is_users_own(kind: type) -> bool:
    return kind.__module__ == "__main__" or _home(sys.modules.get(kind.__module__)) is not None
