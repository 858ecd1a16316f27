"""Keywords, from the options that the library declares."""

import inspect
import math
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from . import _core

Function = TypeVar("Function", bound=Callable[..., Any])
PathLike = str | os.PathLike[str]
Span = str | int | slice | range | tuple[int, ...]


def _span(value: Any) -> str:
    if isinstance(value, slice | range):
        value = (
            (value.start, value.stop) if value.step in (None, 1) else (value.start, value.stop, value.step)
        )
    return (
        ":".join("" if end is None else str(end) for end in value)
        if isinstance(value, Iterable)
        else str(value)
    )


def _lengths(value: Any) -> str:
    sides = list(value)[::-1] if isinstance(value, Iterable) else [value]
    return ",".join(f"{float(side)!r}mm" for side in sides)


def _region(value: Any) -> str:
    is_one = (
        isinstance(value, slice | range)
        or not isinstance(value, Iterable)
        or not any(isinstance(part, Iterable | slice) for part in value)
    )
    return (
        _span(value) if is_one else ",".join(part if isinstance(part, str) else _span(part) for part in value)
    )


def _numbers(values: Iterable[float]) -> str:
    return ",".join(repr(float(value)) for value in values)


class Kind(NamedTuple):
    annotation: str
    to_text: Callable[[Any], str] = str
    from_text: Callable[[str], Any] = str
    remark: str = ""


# By the hint that the command line's help shows. A string is always passed on as it is.
KINDS = {
    "": Kind("bool", lambda value: str(bool(value)), lambda text: text == "true"),
    "N": Kind("int", str, int),
    "X": Kind("float", str, float),
    "auto|C": Kind("float | str"),
    "E|file": Kind("float | str"),
    "LENGTH": Kind("float | str", _lengths, remark="millimetres, or text with a unit"),
    "LENGTH|X,Y,Z": Kind(
        "float | tuple[float, float, float] | str", _lengths, remark="millimetres, as one or (z, y, x)"
    ),
    "DEGREES": Kind("float", lambda value: repr(math.degrees(value)), remark="radians"),
    "SIZE": Kind("int | str", lambda value: f"{value}B", remark="bytes, or text with a unit"),
    "A:B": Kind("Span", _span, remark="a slice, a range or a pair"),
    "A:B[:STEP]": Kind("Span", _span, remark="a slice or a range"),
    "I,A:B,...": Kind("Iterable[Span] | str", lambda values: ",".join(map(_span, values))),
    "X0:X1,Y0:Y1,Z0:Z1": Kind(
        "Iterable[Span] | str", lambda values: ",".join(map(_span, values)), remark="x first"
    ),
    "LOW:HIGH": Kind("tuple[float, float] | str", _span),
    "Z,Y,X": Kind("Iterable[int] | str", lambda sizes: ",".join(map(str, sizes))),
    "X0:X1[,Y0:Y1]": Kind(
        "Span | Iterable[Span]", _region, remark="the columns, or a pair of the columns and the rows"
    ),
    "C1,C2,...": Kind("Iterable[float] | str", _numbers),
    "FILE|X,Y,F0,F1,...": Kind(
        "PathLike | Iterable[float]",
        lambda value: os.fspath(value) if isinstance(value, os.PathLike) else _numbers(value),
    ),
    "FILE": Kind("PathLike", os.fspath),
    "FILES": Kind("PathLike", os.fspath),
}


class Keyword(NamedTuple):
    kind: Kind
    help: str
    default: Any


def _keyword(hint: str, help: str, default: str) -> Keyword:
    kind = KINDS.get(hint, Kind("str", remark=hint.replace("|", ", ") if "|" in hint else ""))
    return Keyword(
        kind,
        help + (f" [{kind.remark}]" if kind.remark else ""),
        kind.from_text(default) if default else None,
    )


DECLARED = {
    group: {name.replace("-", "_"): _keyword(*rest) for name, *rest in options}
    for group, options in _core.declarations.items()
}


def as_text(group: str, options: Mapping[str, Any]) -> dict[str, str]:
    """None and empty lists mean the default. The library refuses an unknown name, and suggests a known one."""
    texts = {}
    for name, value in options.items():
        if value is not None:
            known = DECLARED[group].get(name)
            texts[name] = known.kind.to_text(value) if known and not isinstance(value, str) else str(value)
    return {name: text for name, text in texts.items() if text}


def take(group: str, options: dict[str, Any]) -> dict[str, Any]:
    """Moves the group's keywords out of `options`."""
    return {name: options.pop(name) for name in list(options) if name in DECLARED[group]}


def takes(*groups: str, more: str = "") -> Callable[[Function], Function]:
    """Spells out a function's **options in its signature and its docstring."""

    def describe(function: Function) -> Function:
        own = [p for p in inspect.signature(function).parameters.values() if p.kind != p.VAR_KEYWORD]
        keywords = {
            name: keyword
            for group in groups
            for name, keyword in DECLARED[group].items()
            if all(name != parameter.name for parameter in own)
        }
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=k.default)
            for name, k in keywords.items()
        ]
        function.__signature__ = inspect.signature(function).replace(parameters=own + added)  # type: ignore[attr-defined]
        lines = [f"{name} : {k.kind.annotation}\n    {k.help}" for name, k in keywords.items()]
        function.__doc__ = "\n".join(
            [inspect.cleandoc((function.__doc__ or "") + more), "", "Other Parameters", "-" * 16, *lines]
        )
        return function

    return describe
