"""`python -m gccm_xr` is the `gccm-xr` command."""

import sys

from gccm_xr.cli import main

if __name__ == "__main__":
    sys.exit(main())
