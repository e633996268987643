"""Redirecting `import mindspore` to jaxms, in this process and its Python subprocesses."""

import atexit
import importlib
import importlib.abc
import importlib.machinery
import importlib.metadata
import os
import pathlib
import shutil
import sys
import tempfile
import types
from collections.abc import Sequence

import jaxms

PACKAGE_VERSION = jaxms.__version__
API_VERSION = "2.10.0"
"""The version of MindSpore that jaxms implements. Libraries branch on it."""

# A subprocess imports this as `mindspore`. One in another environment imports real MindSpore.
_SHIM_SOURCE = """\
import importlib, os, sys

if sys.prefix == {prefix!r}:
    importlib.import_module("jaxms.compat.redirect").install()
else:
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
del sys.modules["mindspore"]
importlib.import_module("mindspore")
"""


class _Distribution(importlib.metadata.Distribution):
    """The metadata of a package named mindspore, which libraries check before they import it."""

    def read_text(self, filename: str) -> str | None:
        return f"Name: mindspore\nVersion: {API_VERSION}\n" if filename == "METADATA" else None

    def locate_file(self, path: str | os.PathLike[str]) -> pathlib.Path:
        return pathlib.Path(jaxms.__file__).parents[1] / path


class _RedirectFinder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Returns the same module objects under both names, so there is only one Cell class."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: types.ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name.partition(".")[0] != "mindspore":
            return None
        jaxms_name = "jaxms" + name.removeprefix("mindspore")
        try:
            module = importlib.import_module(jaxms_name)
        except ModuleNotFoundError as error:
            if error.name != jaxms_name:
                raise
            raise ModuleNotFoundError(f"jaxms does not have '{name}' yet.", name=name) from None
        return importlib.machinery.ModuleSpec(name, self, loader_state=module)

    def find_distributions(
        self, context: importlib.metadata.DistributionFinder.Context
    ) -> list[importlib.metadata.Distribution]:
        return [_Distribution()] if context.name == "mindspore" else []

    def exec_module(self, module: types.ModuleType) -> None:
        assert module.__spec__ is not None
        sys.modules[module.__name__] = module.__spec__.loader_state


def install() -> None:
    """Redirect `mindspore` in this process. `__version__` becomes the API's version."""
    jaxms.__version__ = API_VERSION
    if not any(isinstance(finder, _RedirectFinder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _RedirectFinder())


def install_redirect_in_subprocesses() -> None:
    """Redirect `mindspore` in the Python subprocesses of this process, until it exits."""
    shim_directory, owner_pid = tempfile.mkdtemp(prefix="jaxms-"), os.getpid()

    @atexit.register
    def remove_shim_directory() -> None:
        if os.getpid() == owner_pid:  # not in a forked worker
            shutil.rmtree(shim_directory, ignore_errors=True)

    pathlib.Path(shim_directory, "mindspore.py").write_text(
        _SHIM_SOURCE.format(prefix=sys.prefix), "utf-8"
    )
    sys.path.insert(0, shim_directory)
    os.environ["PYTHONPATH"] = os.pathsep.join(
        filter(None, [shim_directory, os.getenv("PYTHONPATH")])
    )
