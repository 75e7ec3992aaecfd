import sys

from lit_alt.cli import main

if __name__ == "__main__":
    sys.exit(main())
