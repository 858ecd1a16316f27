"""What the library reports while it works."""

import logging
import time
import warnings
from collections.abc import Callable
from typing import Any

Callback = Callable[[int, float], bool | None]
QUIET_SECONDS = 1.0


class Watcher:
    """Shows a bar once the work proves long. Notes go to the logger "tomolith", and warnings to `warnings`."""

    def __init__(self, title: str, progress: bool, callback: Callback | None = None) -> None:
        self.title = title
        self.shown_from = time.monotonic() + (QUIET_SECONDS if progress else float("inf"))
        self.callback = callback
        self.bar: Any = None
        self.warnings: list[str] = []

    def __enter__(self) -> "Watcher":
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar is not None:
            self.bar.close()
        for text in dict.fromkeys(self.warnings):
            warnings.warn(text, stacklevel=3)

    def progress(self, fraction: float) -> None:
        if self.bar is None and fraction < 1 and time.monotonic() > self.shown_from:
            from tqdm.auto import tqdm

            layout = "{l_bar}{bar}| {remaining} left{postfix}"
            self.bar = tqdm(desc=self.title, total=1.0, initial=fraction, bar_format=layout, leave=False)
        if self.bar is not None and fraction > self.bar.n:
            self.bar.update(min(fraction, 1) - self.bar.n)

    def iteration(self, number: int, residual: float) -> bool:
        if self.bar is not None:
            self.bar.set_postfix(residual=f"{residual:.3g}", refresh=False)
        return self.callback is not None and bool(self.callback(number, residual))

    def note(self, text: str) -> None:
        logging.getLogger("tomolith").info(text)

    def warn(self, text: str) -> None:
        self.warnings.append(text)
