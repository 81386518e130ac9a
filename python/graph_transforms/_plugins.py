"""Finds the transforms and rules that a run has: installed ones, the program's own, and those of --plugin files.

Every run of a command comes here, so nothing slow is imported unless there is a plugin.
"""

from __future__ import annotations

import os
import sys
from _thread import RLock, get_ident

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import ModuleType, TracebackType

    from graph_transforms._decorators import Declaration

GROUP = "graph_transforms.plugins"
_PACKAGE = os.path.dirname(__file__)
_MARK = "__graph_transforms__"


class Plugin:
    """What one module declares, and the files that its code is in."""

    def __init__(self, name: str, load: Callable[[], ModuleType]) -> None:
        self.declarations: list[Declaration] = []
        outer, _loading[get_ident()] = _loading.get(get_ident()), self
        try:
            module = load()
        except (Exception, SystemExit) as error:
            raise PluginError(f"cannot load the plugin {name}: {describe(error, error.__traceback__)}") from error
        finally:
            _loading[get_ident()] = outer
        # A module that was imported earlier does not run its decorators again.
        modules = list(_modules_behind(module))
        marks = (getattr(value, _MARK, None) for each in modules for value in vars(each).values() if callable(value))
        marked = [mark for mark in marks if isinstance(mark, tuple)]
        self.declarations = [mark[0] for mark in marked] + self.declarations
        self.files = sorted({each.__file__ for each in modules if each.__file__})


class PluginError(Exception):
    pass


_lock = RLock()
_loading: dict[int, Plugin | None] = {}  # By thread.
_declared: dict[str, Declaration] = {}  # By the program itself.
_passed: dict[int, list[Declaration]] = {}  # By thread.
_files: dict[str, tuple[bytes, Plugin]] = {}  # With the source that was run.
_installed: list[Plugin] | None = None


def declare(declaration: Declaration) -> None:
    """What a plugin declares is its own, so that it reaches only the runs that ask for the plugin."""
    if hasattr(declaration.function, "__dict__"):
        vars(declaration.function)[_MARK] = (declaration,)
    if plugin := _loading.get(get_ident()):
        plugin.declarations.append(declaration)
    else:
        _declared[declaration.name] = declaration


def declaration_of(function: object) -> Declaration:
    mark: tuple[Declaration] | None = getattr(function, _MARK, None)
    if not mark:
        raise TypeError(f"{function!r} is neither a transform's name nor a function with @transform or @rule")
    return mark[0]


def add_to_next_run(declarations: list[Declaration]) -> None:
    """This thread's next run has these, whatever else has their names."""
    _passed[get_ident()] = declarations


def _modules_behind(root: ModuleType) -> Iterator[ModuleType]:
    """The module and those that it uses, apart from other installed packages."""
    package = root.__name__.partition(".")[0]
    libraries = (os.path.dirname(os.__file__) + os.sep, _PACKAGE + os.sep)
    found = {id(root): root}
    pending = [root]
    while pending:
        module = pending.pop()
        yield module
        for value in list(vars(module).values()):
            owner = getattr(value, "__module__", None) if callable(value) else None
            used = value if isinstance(value, type(sys)) else sys.modules.get(str(owner))
            file = vars(used).get("__file__") if used else None
            if not used or not file or id(used) in found:
                continue
            is_library = file.startswith(libraries) or "-packages" + os.sep in file
            if used.__name__.partition(".")[0] == package or not is_library:
                pending.append(found.setdefault(id(used), used))


def _from_file(path: str) -> Plugin:
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        raise PluginError(f"cannot read the plugin '{path}': {error.strerror}") from None
    if b"\0" in source:
        raise PluginError(f"the plugin '{path}' is not Python source in UTF-8; if it is UTF-16, save it as UTF-8")

    def run() -> ModuleType:
        module = type(sys)(f"graph_transforms_plugin_{os.urandom(4).hex()}")
        module.__file__ = path
        sys.modules[module.__name__] = module  # Dataclasses and pickle look for it there.
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        return module

    if path not in _files or _files[path][0] != source:
        plugin = Plugin(f"'{path}'", run)
        if not plugin.declarations:
            raise PluginError(f"the plugin '{path}' has no function with @graph_transforms.transform or .rule")
        _files[path] = source, plugin
    return _files[path][1]


def _any_entry_point() -> bool:
    """Importing importlib.metadata and asking it would take as long as the rest of a short run."""
    for folder in sys.path:
        try:
            names = os.listdir(folder or ".")
        except OSError:
            continue
        for name in names:
            listing = os.path.join(folder, name, "entry_points.txt") if name.endswith("-info") else None
            if listing and os.access(listing, os.R_OK):
                with open(listing, "rb") as file:
                    if GROUP.encode() in file.read():
                        return True
    return False


def _from_entry_points() -> list[Plugin]:
    if not _any_entry_point():
        return []
    from functools import partial
    from importlib import import_module, metadata

    points = sorted(metadata.entry_points(group=GROUP), key=lambda point: (point.name, point.value))
    return [Plugin(f"'{point.name} = {point.value}'", partial(import_module, point.module)) for point in points]


def for_run(paths: list[bytes]) -> tuple[list[Declaration], list[bytes]]:
    """The declarations, of which a later one replaces an earlier one of its name, and the plugins' files."""
    global _installed
    passed = _passed.pop(get_ident(), [])
    with _lock:
        if _installed is None:
            _installed = _from_entry_points()
        named = [_from_file(os.path.abspath(os.fsdecode(path))) for path in paths]
    groups = [
        *(each.declarations for each in _installed),
        [*_declared.values()],
        *(each.declarations for each in named),
    ]
    by_name = {declaration.name: declaration for group in [*groups, passed] for declaration in group}
    files = [os.fsencode(file) for plugin in _installed + named for file in plugin.files]
    return [by_name[name] for name in sorted(by_name)], files


def describe(error: BaseException, trace: TracebackType | None) -> str:
    """One line, with the last place in the user's own file, instead of a traceback."""
    import traceback

    if isinstance(error, PluginError):
        text = str(error)
    else:
        frames = [each for each in traceback.extract_tb(trace) if not each.filename.startswith((_PACKAGE, "<frozen"))]
        places = [f" ({each.filename}, line {each.lineno})" for each in frames if each.filename == frames[0].filename]
        message = str(traceback.TracebackException(type(error), error, None))  # Even if its __str__ fails.
        text = f"{type(error).__name__}{message and ': '}{message}{places[-1] if places else ''}"
    return text.encode(errors="backslashreplace").decode()
