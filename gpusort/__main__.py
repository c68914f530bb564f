"""`python -m gpusort`, which is the `gpusort` command."""

import sys

from ._cli import main

sys.exit(main())
