"""Starting the command."""

import sys
from collections.abc import Iterator

from pfmhr_cli.benchmarks.timing import Row, Setting, command, in_turns, pfmhr


def rows(setting: Setting) -> Iterator[Row]:
    ours, bare = in_turns(
        lambda: pfmhr("--help", folder=setting.folder), lambda: command(sys.executable, "-c", "", folder=setting.folder)
    )
    yield Row("pfmhr --help", "command", ours, "Python doing nothing", bare)
