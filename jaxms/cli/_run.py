"""`jaxms run`: as `python SCRIPT ARG...`, with `import mindspore` resolving to jaxms."""

import os
import runpy
import sys
from collections.abc import Sequence

from jaxms.compat import redirect
from jaxms.parallel import launchers, processes


def run_script(script: str, arguments: Sequence[str], device_count: int, is_worker: bool) -> int:
    """Run `script` and return its exit status. A worker first connects to the other ranks."""
    processes.request_cpu_devices(device_count)
    launchers.export_job_variables(device_count)
    if is_worker:
        processes.initialize_distributed()
    try:
        status = _execute_as_main(script, arguments)
    except SystemExit as exit_request:
        if not (exit_request.code and processes.get_process_count() > 1):
            raise
        status = exit_request.code if isinstance(exit_request.code, int) else 1
        if not isinstance(exit_request.code, int):
            print(exit_request.code, file=sys.stderr)
    if status and processes.get_process_count() > 1:
        processes.shutdown_process(status)
    return status


def _execute_as_main(script: str, arguments: Sequence[str]) -> int:
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(script))
    redirect.install()
    redirect.install_redirect_in_subprocesses()
    sys.argv = [script, *arguments]
    # An absolute `__file__`, as Python sets, stays valid when the script changes directory.
    path = os.path.abspath(script)
    try:
        runpy.run_path(path, run_name="__main__")
    except Exception as error:
        # Omit the frames of this launcher from the traceback.
        traceback = error.__traceback__
        while traceback is not None and traceback.tb_frame.f_code.co_filename != path:
            traceback = traceback.tb_next
        sys.excepthook(type(error), error.with_traceback(traceback), traceback)
        return 1
    return 0
