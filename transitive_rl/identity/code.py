"""A fingerprint of the code that decides a run's results.

A module counts by its syntax tree, without comments, docstrings, annotations and error messages. `released.json` has
the digests of this release's modules, each with an edition that rises only when a release changes its results. A module
in its first edition adds nothing to the fingerprint. So a release may rewrite or move it, and older runs still pool.
"""

import ast
import hashlib
import importlib.util
import inspect
import json
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from transitive_rl.atomic import write_json
from transitive_rl.config import Config

PACKAGE = "transitive_rl"
RELEASE_FILE = Path(__file__).with_name("released.json")
RELEASED, UNRECORDED = "released", "unrecorded"
# Beside the agent and the modules that it imports from `agents`. The data counts by its content, not by its generator.
SHARED = (
    *("datasets.ends", "datasets.sampler", "datasets.shards", "datasets.window", "training.learner"),
    *("envs.catalog", "envs.group", "envs.simulator", "evaluation.evaluator", "evaluation.policy"),
)
PLANNER = "evaluation.planner"
WITHOUT_EFFECT = ("annotation", "returns", "exc", "cause", "kind")  # Fields of syntax nodes.
_first_seen: dict[tuple[str, int], tuple[str, list[str]]] = {}


def current_code(config: Config) -> dict[str, Any]:
    """What a run records: a digest or edition of each module that counts, and one fingerprint of them all."""
    shared = [f"{PACKAGE}.{name}" for name in (*SHARED, *([PLANNER] if config.eval.planner != "none" else []))]
    released, modules = _released(), {}
    for name in sorted({*shared, *_agent_modules(config.agent.implementation)}):
        digest, edition = released.get(name, (None, 1))
        if digest != _read(name)[0]:
            modules[name] = _read(name)[0]
        elif edition > 1:
            modules[name] = f"edition {edition}"
    return {
        "fingerprint": _digest(modules) if modules else RELEASED,
        "modules": modules,
        "edited": any(name in released and not token.startswith("edition") for name, token in modules.items()),
    }


def recorded_code(config: Config, summary: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 has no fingerprint. The package's agents were then in their first edition; others are unknown."""
    ours = config.agent.implementation.partition(":")[0] in _released()
    return summary.get("code") or {"fingerprint": RELEASED if ours else UNRECORDED, "modules": {}, "edited": False}


def release_table() -> dict[str, list[Any]]:
    """`released.json` for the source as it stands, if it gives the same results as the last release."""
    shipped = [f"{PACKAGE}.agents.{file.stem}" for file in RELEASE_FILE.parents[1].glob("agents/[!_]*.py")]
    names = sorted([*shipped, *(f"{PACKAGE}.{name}" for name in (*SHARED, PLANNER))])
    return {name: [_read(name)[0], _released().get(name, (None, 1))[1]] for name in names}


@cache
def _released() -> dict[str, list[Any]]:
    return json.loads(RELEASE_FILE.read_bytes())


def _agent_modules(implementation: str) -> set[str]:
    """The agent's module and all that it imports, but for libraries."""
    first = implementation.partition(":")[0] if ":" in implementation else implementation.rpartition(".")[0]
    found, waiting = {first}, [first]
    while waiting:
        for name in _read(waiting.pop())[1]:
            if name not in found and _counts(name, first.partition(".")[0]):
                found.add(name)
                waiting.append(name)
    return found


def _counts(name: str, agents_package: str) -> bool:
    file, package = getattr(sys.modules.get(name), "__file__", None), name.partition(".")[0]
    if package == PACKAGE:
        return name.startswith(f"{PACKAGE}.agents.") and file is not None
    if not file or not file.endswith(".py"):
        return False
    installed = file.startswith(sysconfig.get_path("stdlib")) or {"site-packages", "dist-packages"} & {
        *Path(file).parts
    }
    return package == agents_package or not installed


def _read(name: str) -> tuple[str, list[str]]:
    """A module's digest and imports. A file that is edited later does not change what this process has loaded."""
    loaded = sys.modules.get(name)
    spec = loaded.__spec__ if loaded else importlib.util.find_spec(name)
    file = spec.origin if spec else getattr(loaded, "__file__", None)
    if file is None:
        return _digest(_meaning(ast.parse(_notebook_source(loaded)))), []
    key = name, id(loaded and loaded.__spec__)  # Reloading a module gives it a new spec.
    if key not in _first_seen:
        tree = ast.parse(Path(file).read_bytes())
        _first_seen[key] = _digest(_meaning(tree)), list(_imports(tree, spec.parent if spec else None))
    return _first_seen[key]


def _notebook_source(module: Any) -> str:
    """A notebook has no file, but remembers the text of the functions and methods that were defined in it."""
    classes = [value for value in vars(module).values() if inspect.isclass(value)]
    members: Iterable[Any] = [*vars(module).values(), *(value for kind in classes for value in vars(kind).values())]
    own = [value for value in members if inspect.isfunction(value) and value.__module__ == module.__name__]
    return "\n".join(inspect.cleandoc("\n" + inspect.getsource(function)) for function in own)


def _imports(tree: ast.AST, package: str | None) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


def _meaning(node: Any) -> Any:
    """The tree as nested lists. Empty fields are left out, because each version of Python has other ones."""
    if isinstance(node, list):
        texts = [item for item in node if isinstance(item, ast.Expr) and isinstance(item.value, ast.Constant)]
        return [_meaning(item) for item in node if item not in texts]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = [(name, value) for name, value in ast.iter_fields(node) if name not in WITHOUT_EFFECT]
    return [type(node).__name__, *([name, _meaning(value)] for name, value in fields if value not in (None, []))]


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:8]


if __name__ == "__main__":
    write_json(RELEASE_FILE, release_table())
