"""Evaluates gates and preconditions."""

import operator
from collections.abc import Callable
from typing import Any

from service.protocol import Condition, Json, Test, Tool

_MISSING = object()
_ORDERS: dict[str, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def gated(tool: Tool, args: Json) -> bool:
    """Whether the call needs a review. A test that cannot be evaluated closes the gate."""
    return any(all(_passes(test, args, args) is not False for test in tests) for tests in tool["gate"])


def holds(condition: Condition, subject: Json, args: Json) -> bool:
    return any(all(_passes(test, subject, args) for test in tests) for tests in condition)


def same(left: object, right: object) -> bool:
    """Equality as JSON has it: Python alone takes `True` for 1."""
    return left == right and isinstance(left, bool) == isinstance(right, bool)


def _field(subject: object, path: str) -> Any:
    """Follow a path such as `metadata.order` or `items.0`. A name that itself holds a dot wins."""
    if isinstance(subject, list):
        subject = {str(index): item for index, item in enumerate(subject)}
    if not isinstance(subject, dict):
        return _MISSING
    name, dot, rest = path.partition(".")
    return _field(subject.get(name), rest) if dot and path not in subject else subject.get(path, _MISSING)


def _passes(test: Test, subject: Json, args: Json) -> bool | None:
    """Return None if a side is missing, or the two have no order."""
    arg = test.get("arg")
    left = _field(subject, test["field"])
    right: Any = _field(args, arg) if arg else test.get("value")
    if left is _MISSING or right is _MISSING:
        return None
    if test["op"] in ("==", "!="):
        return same(left, right) == (test["op"] == "==")
    if {type(left), type(right)} <= {int, float}:
        return _ORDERS[test["op"]](left, right)
    return None
