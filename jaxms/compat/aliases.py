"""MindSpore's import paths and its 1.x names, as aliases of jaxms's modules and names.

An alias module is created on first import, so `import jaxms` does not load its sources.
"""

import dataclasses
import difflib
import dis
import functools
import importlib
import importlib.abc
import importlib.machinery
import sys
import types
from collections.abc import Iterator, Sequence
from typing import Any

from jaxms import ops
from jaxms.compat import device_context, legacy_ops, private_paths, unsupported
from jaxms.compat.private_paths import PRIVATE_SOURCES_BY_PATH
from jaxms.nn._layers.mathematics import CosineSimilarity

_MISSING = object()

# Maps source modules to the MindSpore paths that export their names.
ALIAS_PATHS = {
    "jaxms": "common.api common.parameter common.tensor",
    "jaxms jaxms.compat.internals": "common common.seed",
    "jaxms.communication": "communication.management",
    "jaxms.compat.devices": "hal runtime",
    "jaxms.compat.internals": "ops._constants",
    "jaxms.compat.compiler": "_extends",
    "jaxms.compat.parallel_utils": "parallel._auto_parallel_context parallel._utils",
    "jaxms.compat.validator": "_checkparam",
    "jaxms.core.runtime.context": "context",
    "jaxms.core.runtime.dtypes": "dtype common.dtype",
    "jaxms.core.variables.initializers jaxms.compat.internals jaxms.compat.compiler": """
        common.initializer
    """,
    "jaxms.dataset": "dataset.engine dataset.engine.datasets dataset.engine.samplers",
    "jaxms.dataset.text": "dataset.text.transforms dataset.text.utils",
    "jaxms.dataset.transforms": """
        dataset.transforms.c_transforms dataset.transforms.py_transforms
        dataset.transforms.transforms
    """,
    "jaxms.dataset.vision": """
        dataset.vision.c_transforms dataset.vision.transforms dataset.vision.utils
        dataset.transforms.vision dataset.transforms.vision.c_transforms
    """,
    "jaxms.dataset.vision._py_transforms jaxms.dataset.vision": "dataset.vision.py_transforms",
    "jaxms.experimental.optim": "experimental.optim.optimizer",
    "jaxms.nn": """
        nn.cell nn.dynamic_lr nn.layer nn.layer.activation nn.layer.basic nn.layer.container
        nn.layer.conv nn.layer.embedding nn.layer.normalization nn.layer.pooling
        nn.layer.thor_layer nn.learning_rate_schedule nn.loss nn.loss.loss nn.optim nn.optim.adam
        nn.optim.lamb nn.optim.momentum nn.optim.optimizer nn.optim.rmsprop nn.optim.sgd nn.wrap
        nn.wrap.cell_wrapper nn.wrap.grad_reducer nn.wrap.loss_scale
    """,
    "jaxms.ops": """
        ops.P ops._selected_ops ops.composite ops.function ops.functional ops.operations
        ops.operations._inner_ops ops.operations._thor_ops ops.operations.array_ops
        ops.operations.comm_ops ops.operations.math_ops ops.operations.nn_ops ops.primitive
    """,
    "jaxms.ops._comm_func": "communication.comm_func",
    "jaxms.ops._grad_ops": "ops.operations._grad_ops",
    "jaxms.train": """
        nn.metrics nn.metrics.metric profiler profiler.profiling train.callback
        train.callback._callback train.callback._loss_monitor train.callback._time_monitor
        train.loss_scale_manager train.metrics train.model train.serialization train.summary
        train.summary.summary_record train.train_thor
    """,
    "jaxms.train.amp": "amp",
    "jaxms.train.boost": "boost boost.grad_accumulation",
    "jaxms_optim": "optim",
}

# Real modules that also export the names of other modules.
EXTRA_SOURCES = {
    "jaxms": """
        jaxms.compat.internals jaxms.compat.compiler jaxms.train jaxms.core.runtime.dtypes
        jaxms.compat.devices jaxms.compat.parallel_utils
    """,
    "jaxms.nn": "jaxms.train._metrics jaxms.compat.derivative_cells",
    "jaxms.ops": "jaxms.ops._grad_ops jaxms.compat.private_ops",
    "jaxms.parallel": "jaxms.compat.parallel_utils",
    "jaxms.log": "",
    "jaxms.train": "",
}

# For each module, maps the names of MindSpore 1.x to the current ones.
LEGACY_NAMES = {
    "jaxms": {"ms_function": "jit"},
    "jaxms.nn": {"_Loss": "LossBase"},
    "jaxms.ops": {
        "FastGelu": "FastGeLU",
        "GatherV2": "Gather",
        "Gelu": "GeLU",
        "Pack": "Stack",
        "ScalarToArray": "ScalarToTensor",
        "Unpack": "Unstack",
        "scalar_to_array": "scalar_to_tensor",
        "tensor_add": "add",
        "tensor_exp": "exp",
        "tensor_expm1": "expm1",
        "tensor_ge": "greater_equal",
        "tensor_gt": "greater",
        "tensor_le": "less_equal",
        "tensor_lt": "less",
        "tensor_mod": "floor_mod",
        "tensor_muls": "mul",
        "floordiv": "floor_divide",
        "floormod": "floor_mod",
        "tensor_floordiv": "floor_divide",
        "tensor_mul": "mul",
        "tensor_pow": "pow",
        "tensor_sub": "sub",
        "TensorAdd": "Add",
    },
    "jaxms.ops._grad_ops": {"FastGeluGrad": "FastGeLUGrad", "GeluGrad": "GeLUGrad"},
}
PUBLIC_SOURCES_BY_PATH = {
    f"jaxms.{path}": names.split() for names, paths in ALIAS_PATHS.items() for path in paths.split()
}
_DEVICE_CONTEXT_PATHS = {f"jaxms.device_context.{path}": path for path in device_context.PATHS}
SOURCES_BY_PATH = (
    PRIVATE_SOURCES_BY_PATH
    | {path: ["jaxms.compat.devices"] for path in ("jaxms.device_context", *_DEVICE_CONTEXT_PATHS)}
    | PUBLIC_SOURCES_BY_PATH
)
# Names that refer to a different object in one alias module than in its source.
PATH_OVERRIDES: dict[str, dict[str, object]] = {
    path: {"identity": legacy_ops.identity}
    for path in SOURCES_BY_PATH
    if path.startswith(("jaxms.ops.P", "jaxms.ops.operations"))
}
PATH_OVERRIDES |= {
    path: {"CosineSimilarity": CosineSimilarity}
    for path in SOURCES_BY_PATH
    if path.startswith("jaxms.nn.layer")
}
PATH_OVERRIDES["jaxms.ops.composite"] = {"matmul": legacy_ops.matmul, "zeros_like": ops.ZerosLike()}
PATH_OVERRIDES["jaxms.ops.operations._thor_ops"]["Cholesky"] = unsupported.make_placeholder(
    "ops.operations._thor_ops", "Cholesky"
)
PATH_OVERRIDES |= {
    path: {"F": ops, "P": ops} for path in SOURCES_BY_PATH if path.startswith("jaxms.ops.function.")
}
PATH_OVERRIDES |= {
    path: device_context.get_module_names(name) for path, name in _DEVICE_CONTEXT_PATHS.items()
}
LAZY_MODULES = [
    f"jaxms.{path}"
    for path in [
        "communication",
        "dataset",
        "dataset.text",
        "dataset.transforms",
        "dataset.vision",
        "numpy.fft",
        "scipy",
        "scipy.fft",
        "scipy.linalg",
        "scipy.optimize",
        "experimental",
        "experimental.optim",
        "experimental.optim.lr_scheduler",
        "log",
        "mindrecord",
        "mint",
        "mint.distributed",
        "mint.linalg",
        "mint.nn",
        "mint.nn.functional",
        "mint.optim",
        "mint.special",
        "models",
        "nn.probability",
        "nn.probability.bijector",
        "nn.probability.distribution",
        "numpy",
    ]
]


def _iter_namespaces(sources: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Yield the dictionary of each source and of its extra sources, in order of precedence."""
    for source in sources:
        for name in (source, *EXTRA_SOURCES.get(source, "").split()):
            yield vars(importlib.import_module(name))


def _list_public_names(sources: Sequence[str]) -> list[str]:
    names = dict.fromkeys(name for namespace in _iter_namespaces(sources) for name in namespace)
    return [name for name in names if not name.startswith("_")]


def _find_in_sources(sources: Sequence[str], name: str) -> Any:
    return next((names[name] for names in _iter_namespaces(sources) if name in names), _MISSING)


def _is_shadowed(path: str, name: str) -> bool:
    """Return whether a function hides the submodule `name`, as `common.lazy_inline` does."""
    if f"{path}.{name}" not in PRIVATE_SOURCES_BY_PATH:
        return False
    return callable(_find_in_sources(SOURCES_BY_PATH.get(path, ()), name))


@dataclasses.dataclass
class _MissingNameMessage:
    """An error message that is built when it is shown: `hasattr` must not pay for a suggestion."""

    path: str
    sources: Sequence[str]
    name: str

    def __str__(self) -> str:
        public_names = _list_public_names([self.path, *self.sources])
        suggestions = sorted(key for key in public_names if key.lower() == self.name.lower())
        suggestions += difflib.get_close_matches(self.name, public_names, 1, 0.5)
        hint = f" The nearest that it has is '{suggestions[0]}'." if suggestions else ""
        mindspore_path = "mindspore" + self.path.removeprefix("jaxms")
        return f"jaxms does not have '{mindspore_path}.{self.name}' yet.{hint}"


def _resolve_attribute(path: str, sources: Sequence[str], name: str) -> Any:
    """Implement a module's `__getattr__`: return a submodule, or a name from its sources."""
    is_module = any(f"{path}.{name}" in x for x in (SOURCES_BY_PATH, LAZY_MODULES, sys.modules))
    if is_module and not _is_shadowed(path, name):
        return importlib.import_module(f"{path}.{name}")
    if name.startswith("__") and name != "__version__":
        raise AttributeError(name)
    value = _find_in_sources([path, *sources], name)
    if value is not _MISSING:
        if sources and not name.startswith("__"):
            vars(sys.modules[path])[name] = value  # `F.cast` and the like are read in every step
        return value
    relative_path = path.partition(".")[2] or "mindspore"
    if unsupported.find_reason(relative_path, name):
        return unsupported.make_placeholder(relative_path, name)
    if value := private_paths.find_mint_equivalent(path, name):
        return value
    message = _MissingNameMessage(path, sources, name)
    # `from module import name` would replace an AttributeError's message with its own.
    caller = sys._getframe(1)
    is_from_import = caller.f_code.co_code[caller.f_lasti] == dis.opmap["IMPORT_FROM"]
    if is_from_import and private_paths.is_private(path, name):
        return unsupported.make_placeholder(relative_path, name, message)
    raise ImportError(str(message)) if is_from_import else AttributeError(message)


class _AliasModule(types.ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        """Importing a submodule sets it as an attribute, which must not replace a function."""
        if not (isinstance(value, types.ModuleType) and _is_shadowed(self.__name__, name)):
            super().__setattr__(name, value)


class _LazyModuleLoader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: types.ModuleType) -> None:
        super().exec_module(module)
        _install_module_getattr(module.__name__)


class _AliasFinder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: types.ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name in SOURCES_BY_PATH:
            return importlib.machinery.ModuleSpec(name, self, is_package=True)
        spec = (
            importlib.machinery.PathFinder.find_spec(name, path) if name in LAZY_MODULES else None
        )
        if spec and spec.origin:
            spec.loader = _LazyModuleLoader(name, spec.origin)
        return spec

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> types.ModuleType:
        return _AliasModule(spec.name)

    def exec_module(self, module: types.ModuleType) -> None:
        path, sources = module.__name__, SOURCES_BY_PATH[module.__name__]
        public_names = _list_public_names(sources)
        vars(module).update(PATH_OVERRIDES.get(path, {}))
        vars(module).update(
            __getattr__=functools.partial(_resolve_attribute, path, sources), __all__=public_names
        )
        vars(module).update(__dir__=public_names.copy, __doc__=sys.modules[sources[0]].__doc__)


def _install_module_getattr(path: str) -> None:
    """Make a real module resolve its alias submodules, and report the names that it lacks."""
    names = vars(sys.modules[path])
    names["__getattr__"] = functools.partial(_resolve_attribute, path, ())
    names.setdefault("__path__", [])


def install_aliases() -> None:
    """Make the alias paths importable under `jaxms`, and define the 1.x names."""
    sys.meta_path.insert(0, _AliasFinder())
    for path, new_names in LEGACY_NAMES.items():
        names = vars(importlib.import_module(path))
        names.update({old: names[new] for old, new in new_names.items()})
    for path in EXTRA_SOURCES:
        _install_module_getattr(path)
    for path in unsupported.CLASS_NAMESPACES:
        owner = functools.reduce(getattr, path.split("."), sys.modules["jaxms"])
        for name in unsupported.list_names(path):
            setattr(owner, name, unsupported.make_raising_function(path, name))
