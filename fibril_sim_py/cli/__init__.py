"""The `fibril-sim` command, and the entry point of the node."""

import sys

from .._requirements import complaint

if _advice := complaint():  # Here, since every command imports what may be missing.
    print(f"error: {_advice}", file=sys.stderr)
    sys.exit(2)
