import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.program import PROGRAM

DOCS = Path(__file__).parents[2] / "docs"
_, *SECTIONS = (DOCS / "walkthroughs.md").read_text().split("\n## ")


@pytest.mark.heavy
@pytest.mark.parametrize("section", SECTIONS, ids=[section.split()[0] for section in SECTIONS])
def test_a_walk_through_runs_and_draws_its_picture(section):
    environment = os.environ | {"PATH": f"{Path(PROGRAM).parent}:{os.environ['PATH']}"}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL):
        words = ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        subprocess.run(words, env=environment, check=True)
    [name] = re.findall(r"\(pictures/(.*)\)", section)
    assert Path(name).read_bytes().startswith(b"\x89PNG")


def test_links_lead_somewhere():
    for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
                assert anchor in anchors, (page.name, name, anchor)
