"""The `gpusort` command, which is also `python -m gpusort`."""

import sys
from collections.abc import Sequence

from ._cli import commands
from .bench import _command as bench_command


def main(argv: Sequence[str] | None = None) -> int:
    parser, subcommands = commands.make_parser()
    bench = subcommands.add_parser("bench", help="time gpusort beside NumPy and the GPU libraries")
    bench_command.add_arguments(bench)
    bench.set_defaults(run=bench_command.run)
    return commands.execute(parser, argv)


if __name__ == "__main__":
    sys.exit(main())
