"""The `gaze-vit` command."""

import argparse
import importlib
import io
import logging
import os
import pkgutil
import sys
from collections.abc import Sequence

from gaze_core.errors import GazeError, is_out_of_memory
from gaze_vit import commands


def build_parser() -> argparse.ArgumentParser:
    """A subcommand for each module of `gaze_vit.commands`."""
    parser = argparse.ArgumentParser(
        prog="gaze-vit",
        description="Train vision transformers on medical images with clinicians' eye tracking. "
        "A research tool, not a medical device.",
    )
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        about = module.__doc__ or ""
        command = subparsers.add_parser(
            found.name.rstrip("_"), help=about.splitlines()[0], description=about, allow_abbrev=False
        )
        command.set_defaults(run=module.run, parser=command)
        module.add_arguments(command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status.

    A command that sets the default `flags=[]` receives there the flags that it did not declare.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    args, rest = build_parser().parse_known_args(argv)
    if hasattr(args, "flags"):
        args.flags = rest
    elif rest:
        args.parser.error(f"unrecognized arguments: {' '.join(rest)}")
    _show_progress()
    try:
        return args.run(args) or 0
    except (GazeError, OSError) as error:
        print(f"gaze-vit: {error}", file=sys.stderr)
        return 1
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        print(
            "gaze-vit: out of memory. Free some, lower the batch or image size, or leave the GPU with --use_cpu.",
            file=sys.stderr,
        )
        return 1
    except KeyboardInterrupt:
        print("gaze-vit: interrupted", file=sys.stderr)
        return 130


def _show_progress() -> None:
    """Send the packages' own log to stderr, from the first process alone."""
    for package in ("gaze_core", "oga_vit", "foi_vit", "gaze_vit"):
        logger = logging.getLogger(package)
        logger.handlers = [logging.StreamHandler()]
        logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
