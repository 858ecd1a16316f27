"""Frames to a daemon and back, while they are being measured."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import Array
from ._files import as_stack
from ._options import PathLike
from ._pipelines import Pipeline, Triple, shaped_items
from ._watcher import Watcher


class RemoteJob:
    """A pipeline on the daemon of a connection file. Its sources are the tasks named in `inputs`, and its one output
    that goes nowhere comes back. Leaving a `with` block cancels what is left. All its paths are the daemon's.
    """

    def __init__(
        self,
        connection: PathLike,
        pipeline: Pipeline | PathLike,
        inputs: Sequence[str] = ("input",),
        *,
        overwrite: bool = False,
    ) -> None:
        description, drains = (pipeline if isinstance(pipeline, Pipeline) else Pipeline(pipeline))._drained()
        if len(drains) > 1:
            raise ValueError(
                f"the pipeline has {len(drains)} outputs that go nowhere, but a RemoteJob returns one"
            )
        self._core = _core.RemoteJob(connection, description, inputs, drains, overwrite)
        # For each input: its run, and the frames sent and due in that.
        self._places = dict.fromkeys(inputs, (0, 0, 0))
        self._item: tuple[Triple, bool] = ((1, 1, 1), False)
        self._pending: list[NDArray[np.float32]] = []

    def send(self, frames: Array, input: str | None = None, *, total: int | None = None) -> None:
        """Sends a frame or a stack of them, which by default is a run of the pipeline on its own, and may have any shape.

        With `total`, a run takes that many frames of one shape, over as many calls. This waits while the job is queued
        or the daemon is 64 MiB behind.
        """
        name = next(iter(self._places), "") if input is None else input
        if name not in self._places:
            raise ValueError(f"the job has no input {name!r}, only {list(self._places)}")
        stack = as_stack(frames)
        run, sent, due = self._places[name]
        due = due or total or stack.shape[0]
        if sent + stack.shape[0] > due or total not in (None, due):
            raise ValueError(
                f"{stack.shape[0]} more frames after {sent} do not fit this run's total of {due}"
            )
        self._core.send(stack, name, run, sent, due)
        sent += stack.shape[0]
        self._places[name] = (run + 1, 0, 0) if sent == due else (run, sent, due)

    def ready(self) -> list[NDArray[Any]]:
        """The items that have come since the last call, without waiting."""
        return list(self._items(waits=False))

    def finish(self) -> Iterator[NDArray[Any]]:
        """Says that all is sent, and gives the remaining items as they come."""
        runs = {run for run, _, _ in self._places.values()} or {1}
        if len(runs) > 1 or any(sent for _, sent, _ in self._places.values()):
            raise ValueError("an input lacks frames for the last run")
        self._core.end(*runs)
        return self._items(waits=True)

    def cancel(self) -> None:
        self._core.cancel()

    def _items(self, waits: bool) -> Iterator[NDArray[Any]]:
        while True:
            with Watcher("run", progress=False) as watcher:
                result: Any = self._core.next(waits, watcher)
            if result is None:
                return
            _, item, values = result
            if item:
                self._item = item
                continue
            self._pending.append(values)
            size = math.prod(self._item[0])
            if whole := sum(map(len, self._pending)) // size * size:
                joined = np.concatenate(self._pending) if len(self._pending) > 1 else values
                self._pending = [joined[whole:]] if whole < len(joined) else []
                yield from shaped_items(joined[:whole], *self._item)

    def __enter__(self) -> RemoteJob:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()
