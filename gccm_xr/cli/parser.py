"""The subcommands, and a command line as a mapping of the options that were given."""

import argparse
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from gccm_xr._version import __version__
from gccm_xr.cli import options
from gccm_xr.cli.options import Options

_FILES = {"files": {"nargs": "+", "metavar": "FILE", "help": "rasters or tables; paths or URLs"}}
_STORE = {"store": {"metavar": "STORE", "help": "the --store of a finished analysis"}}


def _analysis(variables: Options, analysis: str) -> dict[str, Options]:
    return {
        "variables": variables,
        "analysis": options.of_analysis(analysis) | options.STORE_ACCESS,
        "output": options.TABLE | options.FIGURE,
        "input": options.READING,
        "cluster": options.CLUSTER | options.CONNECTING,
    }


# By the name of its function in `commands`: a summary, the positional arguments, and the options.
_COMMANDS: dict[str, tuple[str, Options, dict[str, Options]]] = {
    "demo": ("cross-map simulated maps with one true link", {}, {"output": options.DEMO}),
    "xmap": (
        "cross-map pairs of variables, and test whether they are linked",
        _FILES,
        _analysis(options.PAIRS, "xmap"),
    ),
    "partial": (
        "cross-map pairs of variables, and test whether their links survive controls",
        _FILES,
        _analysis(options.PAIRS | options.CONTROLS, "partial"),
    ),
    "tune": ("score combinations of E, tau and k", _FILES, _analysis(options.TUNED, "tune")),
    "report": (
        "write a stored result as one HTML page",
        _STORE,
        {"output": options.PAGE | options.TABLE, "input": options.ACCESS},
    ),
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, argument_default=argparse.SUPPRESS, **settings)
        # Before Python 3.14, argparse takes -3.4e38 for an option.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"gccm-xr: error: {message} (see {self.prog} --help)\n")


def _flag(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def _add_command(subparsers: Any, command: str) -> _Parser:
    summary, positionals, groups = _COMMANDS[command]
    parser = subparsers.add_parser(command, help=summary, description=summary)
    parser.add_argument("--traceback", action="store_true", help="show where an error arose")
    for name, settings in positionals.items():
        parser.add_argument(name, **settings)
    for title, members in groups.items():
        group = parser.add_argument_group(title)
        for keyword, settings in members.items():
            known = {key: v for key, v in settings.items() if key not in ("read", "negated")}
            group.add_argument(_flag(keyword), **known)
            if settings.get("negated"):
                negation = _flag(f"no_{keyword}")
                group.add_argument(
                    negation, dest=keyword, action="store_false", help=argparse.SUPPRESS
                )
    return parser


def keywords_of(command: str) -> set[str]:
    return {keyword for members in _COMMANDS[command][2].values() for keyword in members}


def parse(argv: Sequence[str] | None) -> dict[str, Any]:
    """The given options by keyword. Exits on --help, --version and bad usage."""
    parser = _Parser(prog="gccm-xr", description="Geographical Convergent Cross Mapping.")
    parser.add_argument("--version", action="version", version=f"gccm-xr {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True)
    commands = {command: _add_command(subparsers, command) for command in _COMMANDS}
    namespace, unknown = parser.parse_known_args(argv)
    given = vars(namespace)
    refuse = commands[given["command"]].error
    if unknown:  # only the first is named, as the rest may be a misspelt option's secrets
        refuse(f"unrecognized argument {unknown[0].partition('=')[0]}")
    if given.keys() >= options.CLUSTER.keys():
        refuse("give --scheduler or --workers, not both")
    for members in _COMMANDS[given["command"]][2].values():
        for keyword, settings in members.items():
            if keyword in given and "read" in settings:
                try:
                    given[keyword] = settings["read"](given[keyword])
                except ValueError as error:
                    refuse(f"argument {_flag(keyword)}: {error}")
    return given
