"""Record real MindSpore's results. With MindSpore 2.10 installed, from the repository root:

python -m tests.conformance.record [FAMILY ...]
"""

import sys

import mindspore as ms
import mindspore.dataset

from tests.conformance import cell_programs
from tests.conformance.cases import FAMILIES
from tests.conformance.image_transforms import TOLERANCE_BY_TRANSFORM, run_transform
from tests.conformance.programs import PROGRAMS
from tests.conformance.recordings import save_results


def run_case(case):
    try:
        results = case.run(ms)
    except Exception as error:
        if not case.raises:
            raise
        return {"raises": type(error).__name__}
    if case.raises:
        raise AssertionError("the case did not raise an exception")
    return results


def main(families):
    if not ms.__version__.startswith("2.10."):
        sys.exit(f"The results must come from MindSpore 2.10, but got {ms.__version__}.")
    failure_count = 0
    for family in families or [*FAMILIES, "programs", "cell_programs", "transforms"]:
        if family == "transforms":
            save_results(family, {code: run_transform(ms, code) for code in TOLERANCE_BY_TRANSFORM})
            continue
        if family == "programs":
            save_results(family, {name: program(ms) for name, program in PROGRAMS.items()})
            continue
        if family == "cell_programs":
            results = {name: program(ms) for name, program in cell_programs.PROGRAMS.items()}
            save_results(family, {k: cell_programs.flatten_results(v) for k, v in results.items()})
            continue
        results_by_case = {}
        for case in FAMILIES[family]:
            try:
                results_by_case[case.name] = run_case(case)
            except Exception as error:
                failure_count += 1
                print(f"{case.name}: {type(error).__name__}: {error!s:.150}".splitlines()[0])
        save_results(family, results_by_case)
    sys.exit(f"{failure_count} case(s) could not be recorded." if failure_count else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
