"""The `tomolith` command of the wheel. It stands outside the package, so that starting it imports nothing."""

import os
import sys


def main() -> None:
    os.execv(os.path.join(os.path.dirname(__file__), "tomolith", "tomolith"), sys.argv)
