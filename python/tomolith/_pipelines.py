"""Graphs of tasks."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import Array
from ._files import as_stack
from ._options import PathLike, as_text, takes
from ._watcher import Watcher

if TYPE_CHECKING:
    from . import _keywords

Triple = tuple[int, int, int]


class TaskInfo(NamedTuple):
    purpose: str
    properties: dict[str, str]  # The help of each.
    has_output: bool


def tasks() -> dict[str, TaskInfo]:
    """The standard tasks by their names, aliases included."""
    return {
        name: TaskInfo(purpose, helps, has_output)
        for names, purpose, has_output, helps in _core.tasks()
        for name in names
    }


class Function(NamedTuple):
    """A function as a task. It gets one NumPy item of each input, and returns one of `shape`, or like the first."""

    function: Callable[..., Array]
    shape: tuple[int, ...] | None = None

    def call(self, items: list[NDArray[np.float32]], shape: Triple) -> NDArray[np.float32]:
        result = np.asarray(self.function(*(item[0] if len(item) == 1 else item for item in items)))
        if np.iscomplexobj(result) or _triple(result.shape) != shape:
            raise ValueError(
                f"a function gave {result.dtype} of shape {result.shape}, but its task gives real items of {shape}; "
                "wrap it as Function(function, shape) for another shape"
            )
        return np.ascontiguousarray(result, np.float32).reshape(shape)


def _triple(shape: tuple[int, ...]) -> Any:
    return (1,) * (3 - len(shape)) + tuple(shape)


def _text(value: Any) -> str:
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    return ",".join(map(str, value)) if isinstance(value, Iterable) else str(value)


def shaped_items(values: NDArray[np.float32], shape: Triple, is_complex: bool) -> NDArray[Any]:
    """A view as (item, row, column), or for volumes (item, slice, row, column)."""
    items = values.reshape(-1, *(shape[1:] if shape[0] == 1 else shape))
    return items.view(np.complex64) if is_complex else items


class Drained(dict[str, NDArray[Any]]):
    """The arrays that outputs are written to, by their names."""

    def allocate(self, name: str, count: int, shape: Triple, is_complex: bool) -> NDArray[np.float32]:
        values = np.empty((count, *shape), np.float32)
        self[name] = shaped_items(values, shape, is_complex)
        return values


class Pipeline:
    """A graph of tasks: empty, or from a launch line, JSON or a file of either.

    `own` gives arrays and functions the names by which the graph uses them as tasks. Properties are in the units of
    `tomolith tasks`.
    """

    def __init__(self, text: PathLike | None = None, own: Mapping[str, Any] | None = None) -> None:
        self._core = _core.Description() if text is None else _core.Description.parse(text)
        self._own = dict(own or {})

    def add(
        self, task: str | Function | Callable[..., Array] | Array, /, *inputs: int, **properties: Any
    ) -> int:
        """Adds a task by its name, an array as a source of frames, or a function. Returns its number, for later inputs."""
        if not isinstance(task, str):
            name = f"{getattr(task, '__name__', 'own')}-{len(self._own)}"
            self._own[name], task = task, name
        given = [(name, _text(value)) for name, value in properties.items() if value is not None]
        return self._core.add(task, given, inputs)

    def _drained(self) -> tuple[_core.Description, list[str]]:
        """With a named sink for each output that goes nowhere."""
        description, links, standard = self._core.copy(), self._core.links(), tasks()
        used = {number for _, inputs in links for number in inputs}
        drains = []
        for number, (name, _) in enumerate(links):
            if number not in used and (name not in standard or standard[name].has_output):
                drains.append(f"result-{number}")
                description.add(drains[-1], [], [number])
        return description, drains

    @takes("run")
    def run(
        self,
        *,
        remote: PathLike | None = None,
        remote_files: bool = False,
        overwrite: bool = False,
        progress: bool = True,
        **options: Unpack[_keywords.Run],
    ) -> Any:
        """Returns the items of each output that goes nowhere as a NumPy array: None, one, or a tuple in the tasks' order.

        `remote` is a daemon's connection file. With `remote_files`, `read` and `write` use the daemon's files.
        """
        (description, drains), links, drained = self._drained(), self._core.links(), Drained()
        feeds, functions = {}, []
        for name, task in self._own.items():
            if isinstance(task, Function) or callable(task):
                function = task if isinstance(task, Function) else Function(task)
                count = max([1] + [len(inputs) for other, inputs in links if other == name])
                functions.append(
                    (name, count, None if function.shape is None else _triple(function.shape), function.call)
                )
            else:
                feeds[name] = as_stack(task)
        with Watcher("run", progress) as watcher:
            if remote is None:
                _core.run(
                    description,
                    feeds,
                    functions,
                    drains,
                    drained.allocate,
                    as_text("run", options),
                    overwrite,
                    watcher,
                )
            elif functions or options.get("trace"):
                raise ValueError("a daemon runs no function of the caller's, and writes no trace")
            else:
                _core.run_remotely(
                    description, feeds, drains, drained.allocate, remote, remote_files, overwrite, watcher
                )
        results = tuple(drained[name] for name in drains)
        return results[0] if len(results) == 1 else results or None

    def to_json(self) -> str:
        """As `tomolith run` takes it, if it has no arrays or functions."""
        return self._core.json()

    def __repr__(self) -> str:
        return f"<Pipeline: {', '.join(name for name, _ in self._core.links()) or 'empty'}>"


@takes("run")
def run(
    text: PathLike,
    own: Mapping[str, Any] | None = None,
    *,
    remote: PathLike | None = None,
    remote_files: bool = False,
    overwrite: bool = False,
    progress: bool = True,
    **options: Unpack[_keywords.Run],
) -> Any:
    """Runs a launch line, JSON or a file of either, as `Pipeline(text, own).run()` does."""
    return Pipeline(text, own).run(
        remote=remote, remote_files=remote_files, overwrite=overwrite, progress=progress, **options
    )
