"""One module a command. Heavy libraries load inside `run`, so that `--help` answers at once."""

import argparse


def add_use_cpu(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--use_cpu", action="store_true", help="run on the CPU although there is a GPU")
