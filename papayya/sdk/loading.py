"""Finding the agents that a file or a module declares."""

from __future__ import annotations

import importlib
import sys
import traceback
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from papayya.core.errors import Refused
from papayya.sdk.agents import Agent
from papayya.sdk.recording.recorded import NoRecording

_DJANGO_UNREADY = ("AppRegistryNotReady", "ImproperlyConfigured")
_SET_UP_DJANGO = "Name a module that sets DJANGO_SETTINGS_MODULE, calls django.setup(), and then imports your agents."
_loaded_here: set[str] = set()


def load_module(target: str | Path) -> ModuleType:
    """A `.py` file, or a dotted module. Its top-level code runs."""
    text = str(target)
    is_file = isinstance(target, Path) or text.endswith(".py") or not all(map(str.isidentifier, text.split(".")))
    if is_file and not Path(text).is_file():
        raise Refused(f"There is no file {text}. Name the Python file that declares your agent.", code="no_agent")
    try:
        return _from_file(Path(text).resolve()) if is_file else _from_name(text)
    except ModuleNotFoundError as error:
        if not is_file and f"{text}.".startswith(f"{error.name}."):
            raise Refused(f"There is no module {text} here. Name a module or a .py file.", code="no_agent") from None
        raise Refused(
            f'{text} imports "{error.name or error}", which is not installed for {sys.executable}. Install it there.',
            code="missing_import",
            module=error.name,
        ) from error
    except NoRecording as error:
        advice = "Under --recorded, only a call that an agent makes can be answered. Move it into the agent."
        raise Refused(f"{text} calls a provider as it is imported. {advice}", code="load_failed") from error
    except (Exception, SystemExit) as error:
        advice = _SET_UP_DJANGO if type(error).__name__ in _DJANGO_UNREADY else "Fix that first."
        raise Refused(f"{text} could not be loaded: {_where(error)}. {advice}", code="load_failed") from error


def load_agents(target: str | Path) -> dict[str, Agent[Any, Any]]:
    """The agents that a file or a module defines or imports, by name."""
    module, text = load_module(target), str(target)
    agents: dict[str, Agent[Any, Any]] = {}
    for value in list(vars(module).values()):
        if (found := _agent_in(value)) and agents.setdefault(found.name, found) is not found:
            raise Refused(f'{text} has two agents named "{found.name}". Rename one.', code="load_failed")
    if not agents:
        raise Refused(f"{text} declares no agent. Put @papayya.agent on a top-level function.", code="no_agent")
    return agents


class _FreshLoader(SourceFileLoader):
    """Cached bytecode goes by the second and the size, and so can hide a fix that was made just now."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def _from_name(name: str) -> ModuleType:
    if "" not in sys.path and str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    return importlib.import_module(name)


def _from_file(path: Path) -> ModuleType:
    root = path.parent
    packages: list[str] = []
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root, packages = root.parent, [root.name, *packages]
    for folder in (str(root), str(path.parent))[:: -1 if packages else 1]:
        if folder not in sys.path:
            sys.path.insert(0, folder)
    importlib.invalidate_caches()
    name = ".".join([*packages, path.stem])
    taken = sys.modules.get(name)
    if taken and name not in _loaded_here and getattr(taken, "__file__", None) != str(path):
        name = f"_papayya_{name}"  # a file called `types.py` must not replace the real one
    spec = spec_from_file_location(name, path, loader=_FreshLoader(name, str(path)))
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = module_from_spec(spec)
    _loaded_here.add(name)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        sys.modules.pop(name, None)
        raise
    return module


def _agent_in(value: Any) -> Agent[Any, Any] | None:
    """The agent itself, or the one under another decorator. Lazy objects are not woken."""
    for _ in range(10):
        if type(value) is Agent:
            return value
        try:
            value = object.__getattribute__(value, "__dict__")["__wrapped__"]
        except (AttributeError, KeyError, TypeError):
            break
    return None


def _where(error: BaseException) -> str:
    said = f"{type(error).__name__}: {error}".rstrip(".")
    own = str(Path(__file__).parent.parent)
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith((own, "<"))]
    if isinstance(error, SyntaxError) or not frames:
        return said
    return f"{said} ({Path(frames[-1].filename).name}, line {frames[-1].lineno})"
