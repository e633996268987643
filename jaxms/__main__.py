"""`python -m jaxms`."""

import sys

from jaxms.cli import main

if __name__ == "__main__":
    sys.exit(main())
