"""A call's arguments as JSON and back, so that what is shown, hashed and run is one value."""

import inspect
import json
import math
from collections.abc import Collection
from datetime import date, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from ._error import HoldpointError

_MAX_DEPTH = 64


class Arguments:
    """A private copy of what a function was called with, by parameter name and with its defaults."""

    def __init__(self, bound: inspect.BoundArguments, ignore: Collection[str]) -> None:
        bound.apply_defaults()
        self._bound = bound
        parameters = bound.signature.parameters.values()
        # The members of **kwargs stand beside the named arguments, where a policy looks for them.
        self._rest = next((each.name for each in parameters if each.kind is each.VAR_KEYWORD), "")
        given = {name: value for name, value in bound.arguments.items() if name != self._rest}
        self._named = given.keys() - set(ignore)
        rest = bound.arguments.get(self._rest, {})
        if clashes := rest.keys() & given.keys():
            raise _refusal(f"arguments.{min(clashes)}", "is given both by position and by name")
        given = {name: value for name, value in {**given, **rest}.items() if name not in ignore}
        shown = _to_json(given, "arguments", 1)
        self.text = normalize(shown)
        self._copy = _restore(given, shown)
        for name, value in given.items():
            if self._copy[name] != value:
                raise _refusal(f"arguments.{name}", "holds more than its JSON shows")

    def bind(self, text: str) -> inspect.BoundArguments:
        """The arguments to run with, given the JSON text that the gate let through."""
        values = self._copy if text == self.text else _restore(self._copy, json.loads(text))
        if values.keys() != self._copy.keys() or normalize(_to_json(values, "arguments", 1)) != text:
            raise _refusal("arguments", "would not reach the tool as the gate saw them")
        for name, value in values.items():
            (self._bound.arguments if name in self._named else self._bound.arguments[self._rest])[name] = (
                value
            )
        return self._bound


def normalize(value: Any) -> str:
    """The text that the gate hashes: keys in UTF-16 order, and numbers as JavaScript writes them."""
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: key.encode("utf-16-be"))
        return "{" + ",".join(f"{normalize(key)}:{normalize(value[key])}" for key in keys) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(normalize, value)) + "]"
    if type(value) in (int, float):
        exact = Decimal(repr(value))
        shortest = Decimal(repr(float(exact)))
        if shortest != exact:
            return repr(value)
        mantissa, _, exponent = format(shortest, "f" if -7 < shortest.adjusted() < 21 else "e").partition("e")
        digits = mantissa.rstrip("0").rstrip(".") if "." in mantissa else mantissa
        return f"{digits}e{exponent}" if exponent else digits
    return json.dumps(value, ensure_ascii=False)


def _refusal(path: str, cause: str) -> HoldpointError:
    return HoldpointError("invalid_call", f"{path[:200]} {cause}")


def _to_json(value: Any, path: str, depth: int) -> Any:
    kind = type(value)
    if kind is float and (not math.isfinite(value) or repr(value) == "-0.0"):
        raise _refusal(path, f"is {value}, which JSON would change")
    if kind is str and value.encode(errors="replace").decode() != value:
        raise _refusal(path, "has a lone surrogate")
    if value is None or kind in (bool, int, float, str):
        return value
    if depth > _MAX_DEPTH:
        raise _refusal(path, f"is circular, or nested past {_MAX_DEPTH} levels")
    if kind in (list, tuple):
        return [_to_json(item, f"{path}[{index}]", depth + 1) for index, item in enumerate(value)]
    if kind is dict:
        if any(type(key) is not str for key in value):
            raise _refusal(path, "has a key that is not a string")
        return {
            _to_json(key, path, depth): _to_json(member, f"{path}.{key}", depth + 1)
            for key, member in value.items()
        }
    if isinstance(value, Enum):
        return _to_json(value.value, path, depth)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal | UUID | PurePath):
        return _to_json(str(value), path, depth)
    if hasattr(kind, "model_validate_json"):
        return _to_json(value.model_dump(mode="json", by_alias=True, round_trip=True), path, depth)
    raise _refusal(path, f"is a {kind.__name__}, which JSON cannot hold; convert it, or name it in `ignore`")


def _restore(original: Any, shown: Any) -> Any:
    try:
        return _from_json(original, shown)
    except (ValueError, ArithmeticError) as error:
        raise _refusal(
            "arguments", "do not fit the tool's types once they are read back from JSON"
        ) from error


def _from_json(original: Any, shown: Any) -> Any:
    """Builds a new value from `shown`, with the types that `original` has."""
    kind = type(original)
    if kind is dict:
        return {key: _from_json(original.get(key), member) for key, member in shown.items()}
    if kind in (list, tuple):
        return kind(_from_json(*pair) for pair in zip(original, shown, strict=True))
    if isinstance(original, date | time):
        return kind.fromisoformat(shown)
    if isinstance(original, float | Enum | Decimal | UUID | PurePath):
        return kind(shown)
    if hasattr(kind, "model_validate_json"):
        rebuilt = kind.model_validate_json(json.dumps(shown))
        _keep_unset(original, rebuilt)
        return rebuilt
    return shown


def _keep_unset(original: Any, rebuilt: Any) -> None:
    """A tool that updates only the fields that were set must not take a model's defaults for such fields."""
    if type(original) is not type(rebuilt):
        return
    if hasattr(original, "model_fields_set"):
        for name, value in original:
            if name not in original.model_fields_set and getattr(rebuilt, name) == value:
                rebuilt.model_fields_set.discard(name)
            _keep_unset(value, getattr(rebuilt, name, None))
    elif isinstance(original, dict):
        for key, value in original.items():
            _keep_unset(value, rebuilt.get(key))
    elif isinstance(original, list | tuple):
        for pair in zip(original, rebuilt, strict=False):
            _keep_unset(*pair)
