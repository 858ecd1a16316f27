"""Open devices, which last as long as the process so that their memory pools are reused."""

from typing import Any, NamedTuple

from . import _core
from ._options import as_text

_open: dict[tuple[str, int | None], _core.Device] = {}


class DeviceInfo(NamedTuple):
    name: str
    description: str
    memory: int
    problem: str  # Why it cannot be used, or nothing.


def devices() -> list[DeviceInfo]:
    """What can compute here, and why a GPU cannot."""
    return [DeviceInfo(*fields) for fields in _core.list_devices()]


def open_device(options: dict[str, Any], home: str | None = None) -> _core.Device:
    """Arrays on the GPU `home` are worked on there, unless `options` name a device."""
    name = str(options.get("device") or "auto")
    key = (home if home and name in ("auto", "cuda") else name, options.get("threads"))
    if key not in _open:
        device = _core.Device(as_text("device", {"device": key[0], "threads": key[1]}))
        _open[key] = _open.setdefault((device.name, key[1]), device)
    return _open[key]


def release_memory() -> None:
    """Gives back the memory that is kept for later calls. A projector holds its workspace until it is deleted."""
    for device in list(_open.values()):
        device.trim()
