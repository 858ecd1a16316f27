"""Writes the type stubs that come from the built module. Run it after changing an option or a binding."""

import sys
from pathlib import Path

from nanobind.stubgen import StubGen
from tomolith._options import DECLARED

from tomolith import _core

HEADER = "# Written by scripts/write_stubs.py.\n"
# The commands that read a scan also take the keywords that open it, and solvers those that place their work.
BASES = dict.fromkeys(["recon", "selection", "convert", "preview", "align"], "Scan")
BASES |= dict.fromkeys(["sart", "cgls", "mlem", "asd-pocs", "tval3", "tv"], "Memory")
BASES |= {"page": "Recon", "batch": "Recon"}
# These also take objects, which the library's options cannot name.
OBJECTS = {("scan", "flats"), ("scan", "darks"), ("scan", "angles"), ("recon", "alignment")}


def keyword_stubs() -> str:
    lines = [
        "from collections.abc import Iterable",
        "from typing import Any, TypedDict\n",
        "from ._options import PathLike, Span",
    ]
    for group in sorted(DECLARED, key=lambda name: (name not in ("scan", "memory"), name != "recon")):
        name = group.title().replace("-", "")
        lines.append(f"\nclass {name}({BASES.get(group, 'TypedDict')}, total=False):")
        inherited = DECLARED[BASES[group].lower()] if group in BASES else {}
        for key, keyword in DECLARED[group].items():
            if key in inherited:
                continue
            lines.append(
                f"    {key}: {'Any' if (group, key) in OBJECTS else keyword.kind.annotation + ' | None'}"
            )
    return "\n".join(lines) + "\n"


def core_stubs() -> str:
    generator = StubGen(_core)
    generator.put(_core)
    text = generator.get()
    declarations = "declarations: dict[str, list[tuple[str, str, str, str]]]"
    lines = [declarations if line.startswith("declarations") else line for line in text.splitlines()]
    return (
        "# mypy: ignore-errors\n"
        + "\n".join("version: str" if line.startswith("version") else line for line in lines)
        + "\n"
    )


def stubs() -> dict[Path, str]:
    folder = Path(__file__).parents[1] / "python/tomolith"
    return {folder / "_keywords.pyi": HEADER + keyword_stubs(), folder / "_core.pyi": HEADER + core_stubs()}


if __name__ == "__main__":
    if "--check" in sys.argv:
        sys.exit(
            " ".join(f"{path} is out of date." for path, text in stubs().items() if path.read_text() != text)
            or 0
        )
    for path, text in stubs().items():
        path.write_text(text)
