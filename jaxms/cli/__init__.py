"""The `jaxms` command."""

import argparse
import os
import pathlib
import sys
from collections.abc import Callable, Sequence

from jaxms.cli import _check, _launch, _run, _train
from jaxms.compat.redirect import API_VERSION, PACKAGE_VERSION
from jaxms.core.runtime.allocator import is_allocator_configured, keep_freed_memory
from jaxms.core.runtime.compilation_cache import enable_compilation_cache
from jaxms.formats.errors import DataError
from jaxms.train import CheckpointError


def _make_count_parser(limit: int) -> Callable[[str], int]:
    def parse_count(text: str) -> int:
        if not text.isdecimal() or not 1 <= int(text) <= limit:
            raise argparse.ArgumentTypeError(f"{text!r} is not an integer from 1 to {limit}")
        return int(text)

    return parse_count


def _parse_path(text: str) -> pathlib.Path:
    return pathlib.Path(text).expanduser()


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("jaxms", description="MindSpore, reimplemented on JAX.")
    version = f"jaxms {PACKAGE_VERSION} (MindSpore API {API_VERSION})"
    parser.add_argument("--version", action="version", version=version)
    commands = parser.add_subparsers(dest="command", required=True)

    train = commands.add_parser("train", help="train a small convolutional network")
    train.add_argument(
        "--data",
        type=_parse_path,
        metavar="DIR",
        help="MNIST-format files, optionally gzipped (default: scikit-learn's digits)",
    )
    train.add_argument(
        "--optimizer",
        type=str.lower,
        choices=_train.LEARNING_RATES,
        default="thor",
        help="default: thor",
    )
    train.add_argument(
        "--epochs",
        type=_make_count_parser(100_000),
        metavar="N",
        help="default: 2, or more for small data",
    )
    train.add_argument(
        "--devices",
        type=_make_count_parser(128),
        default=1,
        metavar="N",
        help="split each batch over N devices; on a CPU this creates N devices (default: 1)",
    )
    train.add_argument(
        "--checkpoint",
        type=_parse_path,
        metavar="FILE",
        help="save here after each epoch, and resume from it if it exists",
    )

    run = commands.add_parser("run", help="run a script with `import mindspore` resolving to jaxms")
    run.add_argument(
        "--processes",
        type=_make_count_parser(256),
        default=1,
        metavar="N",
        help="run N ranks of one job on this machine (default: 1)",
    )
    run.add_argument(
        "--devices",
        type=_make_count_parser(256),
        default=1,
        metavar="N",
        help="create N CPU devices in each process; with --processes, give each N accelerators",
    )
    run.add_argument("--join", action="store_true", help=argparse.SUPPRESS)
    run.add_argument("script", metavar="SCRIPT")
    run.add_argument("arguments", nargs=argparse.REMAINDER, metavar="ARG")

    check = commands.add_parser(
        "check", help="list the MindSpore names in source code that jaxms lacks"
    )
    check.add_argument("path", type=_parse_path, metavar="PATH", help="a file or a directory")
    check.add_argument(
        "--json", action="store_true", help='print a list of {"name", "file", "line"}'
    )
    return parser


def _execute_run_command(options: argparse.Namespace, argv: list[str]) -> int:
    if not os.path.exists(options.script):
        print(f"jaxms run: no such file: {options.script}", file=sys.stderr)
        return 2
    # Taken from argv, because argparse would drop a "--" that is meant for the script.
    arguments = argv[argv.index(options.script, 1) + 1 :]
    if options.processes == 1:
        return _run.run_script(options.script, arguments, options.devices, options.join)
    worker_arguments = [
        f"--devices={options.devices}",
        os.path.join(os.curdir, options.script),
        *arguments,
    ]
    return _launch.launch_workers(options.processes, worker_arguments)


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    options = _build_parser().parse_args(argv)
    if options.command == "check":
        return _check.check_path(options.path, options.json)
    if not is_allocator_configured():
        keep_freed_memory()
    enable_compilation_cache()
    try:
        if options.command == "run":
            return _execute_run_command(options, argv)
        _train.train_network(
            options.data, options.optimizer, options.epochs, options.devices, options.checkpoint
        )
    except (CheckpointError, DataError, _train.TrainingError) as error:
        print(f"jaxms {options.command}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
