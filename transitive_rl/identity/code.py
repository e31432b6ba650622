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
from itertools import chain
from pathlib import Path
from typing import Any

from transitive_rl.atomic import write_json
from transitive_rl.config import Config
from transitive_rl.networks import BODIES, CRITICS, PLAIN

PACKAGE = "transitive_rl"
RELEASE_FILE = Path(__file__).with_name("released.json")
RELEASED, UNRECORDED = "released", "unrecorded"
# A run counts the modules of these folders that its agent and networks import.
METHODS = ("agents", "networks", "policies")
# And all of these. The data counts by its content, not by its generator.
SHARED = (
    *("datasets.crops", "datasets.ends", "datasets.parts", "datasets.redeal"),
    *("datasets.sampler", "datasets.shards", "datasets.window"),
    *("training.learner", "training.numbers", "training.stacking", "training.optimizer", "training.reuse"),
    *("agents.actor", "envs.group", "envs.protocol", "envs.spaces", "evaluation.evaluator", "evaluation.scoring"),
)
SIMULATORS = {
    "ogbench": ("envs.ogbench.catalog", "envs.ogbench.environment", "envs.ogbench.physics", "envs.ogbench.simulator"),
    "gym": ("envs.gym", "envs.gym_simulator"),
}
PLANNERS = ("evaluation.planning", "policies.planner")
PLANNER_OVER = {"states": "policies.planner", "boards": "policies.board_planner", "places": "policies.place_planner"}
WITHOUT_EFFECT = ("annotation", "returns", "exc", "cause", "kind")  # Fields of syntax nodes.
_first_seen: dict[tuple[str, int], tuple[str, list[str]]] = {}


def current_code(config: Config) -> dict[str, Any]:
    """What a run records: a digest or edition of each module that counts, and one fingerprint of them all."""
    planner = (*PLANNERS, PLANNER_OVER[config.plans_over]) if config.plans_over else ()
    shared = [f"{PACKAGE}.{name}" for name in (*SHARED, *SIMULATORS[config.env.kind], *planner)]
    released, modules = _released(), {}
    for name in sorted({*shared, *(name for first in _named_modules(config) for name in _with_imports(first))}):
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


def simulator_code(config: Config) -> str | None:
    """A digest of a Gymnasium environment's registered arguments and, unless it is from a library, of its code."""
    if not (definition := config.environment.definition()):
        return None
    maker, arguments = definition
    module = inspect.unwrap(getattr(maker, "func", maker)).__module__
    if module == "__main__":  # The rest of a script or a notebook is not the environment's.
        code: Any = _meaning(ast.parse(_source_of(getattr(maker, "__mro__", [maker]), module)))
    elif _is_installed(getattr(sys.modules[module], "__file__", None) or ""):
        code = None
    else:
        code = {name: _read(name)[0] for name in sorted(_with_imports(module))}
    return _digest([code, json.dumps(arguments, sort_keys=True, default=_as_data)])


def _as_data(value: Any) -> Any:
    """The text of most objects has their address, which differs between processes."""
    return value.tolist() if hasattr(value, "tolist") else type(value).__name__


def recorded_code(config: Config, summary: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 has no fingerprint. The package's agents were then in their first edition; others are unknown."""
    ours = is_shipped(config.agent.implementation.partition(":")[0])
    return summary.get("code") or {"fingerprint": RELEASED if ours else UNRECORDED, "modules": {}, "edited": False}


def is_shipped(module: str) -> bool:
    return module in _released()


def release_table() -> dict[str, list[Any]]:
    """`released.json` for the source as it stands, if it gives the same results as the last release."""
    files = [file for folder in METHODS for file in RELEASE_FILE.parents[1].glob(f"{folder}/[!_]*.py")]
    shipped = {*(f"{file.parent.name}.{file.stem}" for file in files), *SHARED, *PLANNERS, *chain(*SIMULATORS.values())}
    names = sorted(f"{PACKAGE}.{name}" for name in shipped)
    return {name: [_read(name)[0], _released().get(name, (None, 1))[1]] for name in names}


@cache
def _released() -> dict[str, list[Any]]:
    return json.loads(RELEASE_FILE.read_bytes())


def _named_modules(config: Config) -> list[str]:
    """Those that hold the classes and functions which the config names."""
    network, optimizer = config.network, config.train.optimizer
    names = [config.agent.implementation, network.body, config.policy.body or network.body]
    names += [name for name in [network.critic] if name != PLAIN] + ([optimizer] if ":" in optimizer else [])
    names = [(BODIES | CRITICS).get(name, name) for name in names]
    modules = [name.partition(":")[0] if ":" in name else name.rpartition(".")[0] for name in names]
    for module in modules:
        importlib.import_module(module)  # What it imports is found among the loaded modules.
    return [module for module in modules if module.partition(".")[0] not in ("flax", "optax")]


def _with_imports(first: str) -> set[str]:
    """The module and all that it imports, but for libraries."""
    found, waiting = {first}, [first]
    while waiting:
        for name in _read(waiting.pop())[1]:
            if name not in found and _counts(name, first.partition(".")[0]):
                found.add(name)
                waiting.append(name)
    return found


def _counts(name: str, own_package: str) -> bool:
    file, (package, *path) = getattr(sys.modules.get(name), "__file__", None), name.split(".")
    if package == PACKAGE:
        return len(path) == 2 and path[0] in METHODS and file is not None
    return bool(file and file.endswith(".py") and (package == own_package or not _is_installed(file)))


def _is_installed(file: str) -> bool:
    return file.startswith(sysconfig.get_path("stdlib")) or bool(
        {"site-packages", "dist-packages"} & {*Path(file).parts}
    )


def _read(name: str) -> tuple[str, list[str]]:
    """A module's digest and imports. A file that is edited later does not change what this process has loaded."""
    loaded = sys.modules.get(name)
    spec = loaded.__spec__ if loaded else importlib.util.find_spec(name)
    file = spec.origin if spec else getattr(loaded, "__file__", None)
    if file is None:
        return _digest(_meaning(ast.parse(_source_of(vars(loaded).values(), name)))), []
    key = name, id(loaded and loaded.__spec__)  # Reloading a module gives it a new spec.
    if key not in _first_seen:
        tree = ast.parse(Path(file).read_bytes())
        _first_seen[key] = _digest(_meaning(tree)), list(_imports(tree, spec.parent if spec else None))
    return _first_seen[key]


def _source_of(values: Iterable[Any], module: str) -> str:
    """A notebook has no file, but remembers the text of the functions and methods that were defined in it."""
    values = list(values)
    members = [*values, *(value for kind in values if inspect.isclass(kind) for value in vars(kind).values())]
    own = [value for value in members if inspect.isfunction(value) and value.__module__ == module]
    return "\n".join(_text_of(function) for function in own)


def _text_of(function: Any) -> str:
    try:
        return inspect.cleandoc("\n" + inspect.getsource(function))
    except OSError:  # A method that a dataclass generated, or code that was piped to Python.
        return f"{function.__name__} = {function.__code__.co_code!r}"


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
