"""From a motion clip to a validated policy. The same as `pfmhr train`; `--help` lists the options."""

import sys

from pfmhr_cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
