"""Finding the class or function that a setting names."""

import pkgutil
from collections.abc import Mapping
from typing import Any

from transitive_rl.errors import UserError


def resolve(key: str, name: str, shipped: Mapping[str, str] | None = None) -> Any:
    """`name` is `module:attribute`, or one of the short names in `shipped`."""
    shipped = shipped or {}
    try:
        return pkgutil.resolve_name(shipped.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        choices = " or ".join([*shipped, "an importable module:Class"])
        raise UserError(f"{key}={name}: {error}; name {choices}") from error
