"""Writes docs/options.md from the built program's help. Run it after changing an option."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
HELP_COLUMN = 36
HEAD = """# Options

Written by `scripts/write_reference.py` from `tomolith COMMAND --help`. Python's keywords have the same names with `_` for `-`,
in radians and millimetres. `tomolith tasks` lists the properties of a pipeline's tasks.
"""


def entries(*command: str) -> Iterator[tuple[str, str, str]]:
    """The heading, the name and the help of each line that has them."""
    text = subprocess.check_output([ROOT / "build/bin/tomolith", *command, "--help"], text=True)
    for heading, block in re.findall(r"^(\S.*):\n((?:  .*\n)+)", text, re.MULTILINE):
        for line, rest in re.findall(rf"^  (\S.*)\n(?: {{{HELP_COLUMN}}}(.*)\n)?", block, re.MULTILINE):
            split = len(line) if rest else HELP_COLUMN - 2
            yield heading, line[:split].strip(), rest or line[split:]


def reference() -> str:
    commands = [name for heading, name, _ in entries() if heading == "Commands"]
    groups: dict[str, dict[tuple[str, str], list[str]]] = {}
    for command in commands:
        for heading, name, purpose in entries(command):
            if heading not in ("Options", "Positionals", "Example"):
                groups.setdefault(heading, {}).setdefault((name, purpose), []).append(command)
    lines = [HEAD]
    for heading, options in groups.items():
        lines += [f"## {heading}\n", "| Option | Meaning | Commands |", "|---|---|---|"]
        for (name, purpose), users in options.items():
            cells = [f"`{name}`", purpose, "All" if users == commands else ", ".join(users)]
            lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    page = ROOT / "docs/options.md"
    if "--check" in sys.argv:
        sys.exit(0 if page.read_text() == reference() else f"{page} is out of date.")
    page.write_text(reference())
