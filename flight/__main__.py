"""`python -m flight`, for where the command is not on the path."""

import sys

from flight.cli import main

sys.exit(main())
