import sys

from telo_jupyter.cli import main

if __name__ == "__main__":
    sys.exit(main())
