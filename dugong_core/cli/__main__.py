"""`python -m dugong_core.cli`, the same as `dugong`."""

import sys

from dugong_core.cli import program

if __name__ == "__main__":
    sys.exit(program())
