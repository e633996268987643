"""MindSpore's private modules that published code imports from.

They export jaxms's public names, with the public signatures. Importing a name that one of them
lacks gives a placeholder that raises when it is used, because libraries import Ascend's operators
at module level, whichever device they run on.
"""

import inspect
import re
from collections.abc import Callable
from typing import Any

import jaxms
from jaxms.ops import Primitive

# Maps source modules to groups of paths, each of which is a package and its submodules.
_SUBMODULES = {
    "jaxms.ops jaxms.compat.private_ops jaxms.ops._sequences": {
        "ops": """
            _primitive_cache _utils _utils.utils auto_generate auto_generate.gen_extend_func
            auto_generate.gen_ops_def auto_generate.gen_ops_prim auto_generate.pyboost_inner_prim
            composite.base composite.math_ops composite.multitype_ops _grad_experimental
            _grad_experimental.grad_comm_ops
        """,
        "ops.function": """
            array_func clip_func debug_func fft_func grad grad.grad_func image_func linalg_func
            math_func nn_func other_func parameter_func random_func sparse_func sparse_unary_func
            spectral_func vmap_func
        """,
        "ops.operations": """
            _csr_ops _embedding_cache_ops _infer_ops _quant_ops _rl_inner_ops _scalar_ops
            _sequence_ops _sparse_grad_ops control_ops custom_ops debug_ops image_ops inner_ops
            linalg_ops manually_defined manually_defined.ops_def other_ops random_ops sparse_ops
            spectral_ops
        """,
    },
    "jaxms.nn": {
        "nn": "sparse sparse.sparse",
        "nn.layer": """
            channel_shuffle combined dense flash_attention image math padding rnn_cells rnns
            timedistributed transformer
        """,
        "nn.optim": """
            ada_grad adadelta adafactor adamax asgd ftrl lars lazyadam proximal_ada_grad rprop thor
        """,
    },
    "jaxms.compat.transformer": {
        "nn": "transformer transformer.layers transformer.loss transformer.transformer",
        "parallel": """
            _transformer _transformer.layers _transformer.loss _transformer.op_parallel_config
            _transformer.transformer
        """,
    },
    "jaxms.compat.derivative_cells": {"nn": "grad grad.cell_grad"},
    "jaxms.compat.compiler": {"nn": "utils utils.init"},
    "jaxms.train": {
        "train": "_utils dataset_helper node_strategy_pb2 train_thor.convert_utils",
        "train.callback": "_checkpoint _early_stop _history _lr_scheduler_callback",
        "train.metrics": "accuracy error fbeta loss metric precision recall topk",
        "profiler": "common common.constant",
    },
    "jaxms jaxms.compat.internals": {
        "": "graph graph.api utils version",
        "common": """
            _grad_function _stub_tensor file_system generator hook_handle jit_config lazy_inline
            mutable recompute sparse_tensor symbol
        """,
        "nn": "generator",
        "parallel": "shard",
    },
    "jaxms.compat.extension": {"": "_c_dataengine _c_expression _c_expression.amp"},
    "jaxms.core.runtime.dtypes": {"_c_expression": "typing"},
    "jaxms.compat.parallel_utils": {
        "communication": "_comm_helper",
        "parallel": "_cost_model_context algo_parameter_config strategy",
    },
    "ml_dtypes": {"common": "np_dtype"},
    "multiprocessing": {"": "multiprocessing"},
}
PRIVATE_SOURCES_BY_PATH = {
    ".".join(filter(None, ("jaxms", package, name))): sources.split()
    for sources, groups in _SUBMODULES.items()
    for package, names in groups.items()
    for name in names.split()
}
# Further paths with placeholders, besides those in the table.
_PRIVATE_PATH_PATTERN = re.compile(r"jaxms\.ops\.operations\..*|.*\._.*")


def is_private(path: str, name: str) -> bool:
    """Return whether `name` in the module `path` is outside MindSpore's documented API."""
    is_private_path = path in PRIVATE_SOURCES_BY_PATH or _PRIVATE_PATH_PATTERN.fullmatch(path)
    return bool(is_private_path) or name.startswith("_")


def _accept_keywords_by_position(function: Callable[..., Any]) -> Callable[..., Any]:
    parameters = inspect.signature(function).parameters.values()
    keywords = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]
    count = sum(p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in parameters)

    def call_function(*args: Any, **kwargs: Any) -> Any:
        if any(p.kind is p.VAR_POSITIONAL for p in parameters) or len(args) > len(parameters):
            return function(*args, **kwargs)
        return function(*args[:count], **dict(zip(keywords, args[count:], strict=False)), **kwargs)

    return call_function


def find_mint_equivalent(path: str, name: str) -> Any:
    """Return `ops`'s `add_ext` or `AddExt`, or `nn`'s `DropoutExt`, built from `mint`, or None."""
    stem = re.sub(r"(_ext|Ext)$", "", name)
    if stem == name or not path.startswith(("jaxms.ops", "jaxms.nn")):
        return None
    mint: Any = getattr(jaxms, "mint")  # noqa: B009
    if path.startswith("jaxms.nn"):
        return getattr(mint.nn, stem, None)
    function_name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", stem).lower()
    candidates = [
        (m, key) for m in (mint, mint.nn.functional) for key in (function_name, stem.lower())
    ]
    function = next((vars(m)[key] for m, key in candidates if key in vars(m)), None)
    if function is None or name.endswith("_ext"):
        return function and _accept_keywords_by_position(function)
    call_function = _accept_keywords_by_position(function)
    members = {
        "__init__": lambda self: None,
        "__call__": lambda self, *args, **kwargs: call_function(*args, **kwargs),
    }
    return type(name, (Primitive,), members)
