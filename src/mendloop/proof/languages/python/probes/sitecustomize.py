"""Loaded by every Python of a test run, whatever its version: it imports the tree's code and reports each test."""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from typing import Any

HERE = os.path.dirname(__file__)


def _paths(variable: str) -> list[str]:
    return [path for path in os.environ.get(variable, "").split(os.pathsep) if path]


def _prefer_own_code() -> None:
    """Put the tree where an installed copy would be, and drop what leads to an editable copy elsewhere."""
    roots = _paths("MENDLOOP_ROOTS")
    others = [path + os.sep for path in _paths("MENDLOOP_CHECKOUTS")]
    installed = [index for index, path in enumerate(sys.path) if path.endswith(("site-packages", "dist-packages"))]
    first = installed[0] if installed else len(sys.path)
    kept = []
    for path in sys.path[first:]:
        other = next((other for other in others if (path + os.sep).startswith(other)), None)
        if other and "-packages" not in path:
            path = os.path.join(os.environ["MENDLOOP_TREE"], path[len(other) :])
        kept.append(path)
    sys.path[first:] = roots + kept
    for finder in list(sys.meta_path):
        module = sys.modules.get(getattr(finder, "__module__", ""))
        if module and "editable" in module.__name__ and _serves(finder, module, roots):
            sys.meta_path.remove(finder)


def _serves(finder: Any, module: Any, roots: list[str]) -> bool:
    own = {name.partition(".")[0] for root in roots if os.path.isdir(root) for name in os.listdir(root)}
    mapping = getattr(module, "MAPPING", None)  # setuptools
    if mapping is None:
        return any(finder.find_spec(name, None) for name in own if name)
    for name, path in list(mapping.items()):
        other = next((other for other in _paths("MENDLOOP_CHECKOUTS") if path.startswith(other + os.sep)), None)
        if other:
            mapping[name] = os.environ["MENDLOOP_TREE"] + path[len(other) :]
        elif name.partition(".")[0] in own:
            del mapping[name]
    return False


class _Watcher:
    """Hands a test runner's module to its probe as soon as it is imported."""

    PROBES = (
        ("unittest.runner", "mendloop_unittest"),
        ("unittest.suite", "mendloop_unittest"),
        ("_pytest.config", "mendloop_pytest"),
    )

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        probe = dict(self.PROBES).get(name)
        spec: Any = PathFinder.find_spec(name, path) if probe else None
        if probe and spec:
            execute = spec.loader.exec_module

            def execute_and_attach(module: Any) -> None:
                execute(module)
                __import__(probe).attach(module)

            spec.loader.exec_module = execute_and_attach
        return spec


def _run_the_displaced_sitecustomize() -> None:
    spec: Any = PathFinder.find_spec("sitecustomize", [path for path in sys.path if path != HERE])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    if "MENDLOOP_REPORTS" in os.environ:
        sys.meta_path.insert(0, _Watcher())
    _prefer_own_code()
    _run_the_displaced_sitecustomize()
