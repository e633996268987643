"""Run MindSpore's system tests from a checkout of its repository, on MindSpore or on jaxms.

Record the reference outcomes once in MindSpore's environment, then run the same tests on jaxms:

    .venv-mindspore/bin/python tests/conformance/run_system_tests.py CHECKOUT --framework mindspore
    python tests/conformance/run_system_tests.py CHECKOUT --recorded-only

Files with `zlib.crc32(path.encode()) % 3 == 0` are an independent check, and are never opened.
Files that start a cluster with `msrun` or `mpirun` are skipped. Each file runs in a forked process.
"""

import argparse
import collections
import contextlib
import hashlib
import importlib
import json
import os
import pathlib
import re
import signal
import sys
import tempfile
import zlib

import pytest

TEST_ROOT = "tests/st"
DEFAULT_PATHS = "ops nn tensor pynative gradient vmap optimizer compiler/control train"
# A test that waits without using the CPU ends after this multiple of its timeout.
WALL_CLOCK_FACTOR = 10


def parse_arguments(argv):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("checkout", type=pathlib.Path)
    add("paths", nargs="*", help=f"files, directories or glob patterns under {TEST_ROOT}")
    add("--framework", choices=["jaxms", "mindspore"], default="jaxms")
    add("--outcomes", type=pathlib.Path, help="MindSpore's; default CHECKOUT/outcomes.jsonl")
    add("--sample", type=float, default=1.0, help="the fraction of test functions to run")
    add("-k", dest="pattern", default="", help="a regular expression for function names")
    add("--timeout", type=float, default=60.0, help="CPU seconds for each test")
    add("--recorded-only", action="store_true", help="skip tests without a MindSpore outcome")
    add("--traceback", action="store_true", help="print the traceback of each failure")
    arguments = parser.parse_intermixed_args(argv)
    arguments.checkout = arguments.checkout.resolve()
    arguments.outcomes = (arguments.outcomes or arguments.checkout / "outcomes.jsonl").resolve()
    return arguments


def is_held_out(path):
    return zlib.crc32(path.encode()) % 3 == 0


def is_sampled(function_id, fraction):
    """Select by hash, so that a larger sample contains every smaller one."""
    return int.from_bytes(hashlib.sha256(function_id.encode()).digest()[:4]) < fraction * 2**32


def list_test_functions(arguments):
    """Return the names of the selected test functions, by path from the checkout's root."""
    files = set()
    for pattern in arguments.paths or DEFAULT_PATHS.split():
        matches = list((arguments.checkout / TEST_ROOT).glob(pattern.removeprefix(f"{TEST_ROOT}/")))
        if not matches:
            sys.exit(f"'{pattern}' matches nothing under '{arguments.checkout / TEST_ROOT}'.")
        for match in matches:
            files |= set(match.rglob("test_*.py")) if match.is_dir() else {match}
    functions = {}
    for path in sorted(file.relative_to(arguments.checkout).as_posix() for file in files):
        source = "" if is_held_out(path) else (arguments.checkout / path).read_text("utf-8")
        if not re.search(r"msrun|mpirun", source):
            functions[path] = [
                name
                for name in dict.fromkeys(re.findall(r"(?m)^ *def (test_\w+)", source))
                if re.search(arguments.pattern, name)
                and is_sampled(f"{path}::{name}", arguments.sample)
            ]
    return functions


def read_records(path):
    """Return the last record of each test in a JSON Lines file, by test id."""
    lines = path.read_text("utf-8").splitlines() if path.exists() else []
    return {record["id"]: record for record in map(json.loads, lines)}


def get_function_id(test_id):
    path, *_, name = test_id.partition("[")[0].split("::")
    return f"{path}::{name}"


class OutcomeRecorder:
    """A pytest plugin that selects tests, limits their time and logs their outcomes."""

    def __init__(self, path, names, skipped_ids, timeout, log_path):
        self.path, self.names, self.skipped_ids = path, names, skipped_ids
        self.timeout, self.log_path = timeout, log_path

    def write_record(self, test_id, outcome, message="", traceback=""):
        record = {"id": test_id, "outcome": outcome, "message": message, "traceback": traceback}
        with self.log_path.open("a", encoding="utf-8") as file:
            print(json.dumps(record), file=file)

    def start_timers(self):
        """The default action of both signals ends the process, also inside native code."""
        signal.setitimer(signal.ITIMER_PROF, self.timeout)
        signal.setitimer(signal.ITIMER_REAL, self.timeout * WALL_CLOCK_FACTOR)

    def pytest_collectreport(self, report):
        if not report.passed:
            message = str(report.longrepr).strip().splitlines()[-1].removeprefix("E ").strip()
            for name in self.names:
                self.write_record(f"{self.path}::{name}", "error", message, str(report.longrepr))

    def pytest_collection_modifyitems(self, items):
        items[:] = [
            item
            for item in items
            if item.originalname in self.names and item.nodeid not in self.skipped_ids
        ]

    def pytest_runtest_logstart(self, nodeid):
        self.write_record(nodeid, "crashed", "the process ended, or exceeded the timeout")
        self.start_timers()

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or (report.when == "setup" and not report.passed):
            crash = getattr(report.longrepr, "reprcrash", None)
            message = " ".join(crash.message.split())[:300] if crash else ""
            self.write_record(report.nodeid, report.outcome, message, report.longreprtext)


def run_file(arguments, path, names, skipped_ids):
    """Run the functions `names` of one file, resuming after a crash, and return their records."""
    with tempfile.TemporaryDirectory() as directory:
        log_path, records = pathlib.Path(directory, "outcomes.jsonl"), {}
        while True:
            recorder = OutcomeRecorder(
                path, names, skipped_ids | records.keys(), arguments.timeout, log_path
            )
            sys.stdout.flush()
            if (process_id := os.fork()) == 0:
                try:
                    os.chdir(directory)
                    for descriptor in (1, 2):
                        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
                    recorder.start_timers()
                    options = ["-c", os.devnull, "-p", "no:cacheprovider", "--tb=short"]
                    options += [f"--rootdir={arguments.checkout}", str(arguments.checkout / path)]
                    pytest.main(options, [recorder])
                finally:
                    os._exit(0)
            status = os.waitpid(process_id, 0)[1]
            previous_count, records = len(records), read_records(log_path)
            if status == 0 or len(records) == previous_count:
                return list(records.values())


def record_reference(arguments, functions, reference):
    recorded_ids = set(map(get_function_id, reference))
    for path, names in functions.items():
        if names := [name for name in names if f"{path}::{name}" not in recorded_ids]:
            records = run_file(arguments, path, names, set())
            with arguments.outcomes.open("a", encoding="utf-8") as file:
                file.writelines(json.dumps(r | {"traceback": ""}) + "\n" for r in records)
            print(path, dict(collections.Counter(record["outcome"] for record in records)))


def compare_with_reference(arguments, functions, reference):
    """Run the tests that are not known to fail on MindSpore, and print failures and shares."""
    failing_ids = {key for key, record in reference.items() if record["outcome"] != "passed"}
    recorded_ids = set(map(get_function_id, reference))
    passing_ids = set(map(get_function_id, reference.keys() - failing_ids))
    results = collections.defaultdict(list)
    for path, names in functions.items():
        names = [
            name
            for name in names
            if f"{path}::{name}" in passing_ids
            or not (arguments.recorded_only or f"{path}::{name}" in recorded_ids)
        ]
        for record in run_file(arguments, path, names, failing_ids) if names else ():
            function_id = get_function_id(record["id"])
            is_passed, is_recorded = record["outcome"] == "passed", function_id in passing_ids
            test_count = 1
            if is_recorded and record["outcome"] == "error":  # count each set of parameters
                test_ids = reference.keys() - failing_ids
                test_count = sum(get_function_id(key) == function_id for key in test_ids)
            groups = (path.split("/")[2], "total") if is_recorded else ("no MindSpore outcome",)
            for group in groups:
                results[group] += [is_passed] * test_count
            if not is_passed:
                label = "FAIL" if is_recorded else "FAIL (no MindSpore outcome)"
                print(label, record["id"].removeprefix(f"{TEST_ROOT}/"), record["message"])
                if arguments.traceback:
                    print(record["traceback"])
    for group, outcomes in sorted(results.items(), key=lambda item: item[0] == "total"):
        print(f"{group}: {sum(outcomes)} of {len(outcomes)} ({sum(outcomes) / len(outcomes):.1%})")


def main(argv=None):
    arguments = parse_arguments(argv)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    if arguments.framework == "jaxms":
        importlib.import_module("jaxms.compat.redirect").install()
    importlib.import_module("mindspore")
    sys.path[0] = str(arguments.checkout)  # its `tests` package, and not this project's
    functions, reference = list_test_functions(arguments), read_records(arguments.outcomes)
    run_tests = compare_with_reference if arguments.framework == "jaxms" else record_reference
    with contextlib.suppress(KeyboardInterrupt):
        run_tests(arguments, functions, reference)


if __name__ == "__main__":
    main()
