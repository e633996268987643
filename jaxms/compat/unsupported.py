"""The names that only make sense on Ascend or with MindSpore's compiler or runtime.

Each can be imported, and raises NotImplementedError with its reason when it is used.
"""

from collections.abc import Callable
from typing import NoReturn

# Maps each reason to its names, by namespace. A name is also found in the namespace's submodules.
UNSUPPORTED_NAMES = {
    "it is a fused kernel or a debugging facility of Ascend devices": {
        "ops": """
            DumpGradient all_gather_matmul fused_infer_attention_score lightning_indexer
            matmul_reduce_scatter moe_distribute_combine moe_distribute_dispatch moe_init_routing_v2
            nsa_compress nsa_compress_attention nsa_select_attention ring_attention_update
            sparse_flash_attention speed_fusion_attention
        """,
        "nn": "OptTFTWrapper",
        "train": "TrainFaultTolerance",
    },
    "it configures the memory pool, cores or kernel launches of MindSpore's device runtime": {
        "mindspore": """
            MemPool PluggableAllocator StreamLimitCtx get_device_limit get_stream_limit
            memory_replay reset_stream_limit set_device_limit set_dump set_stream_limit use_mem_pool
        """,
        "nn.Cell": "offload",
        "Tensor": "delete_ offload",
    },
    "it reads or writes MindIR, the graph format of MindSpore's compiler": {
        "mindspore": "convert_model load load_mindir obfuscate_model parse_print save_mindir",
        "nn": "GraphCell",
        "nn.Cell": "get_func_graph_proto",
    },
    "it builds a kernel with MindSpore's compiler; use ops.Custom with a JAX function": {
        "ops": """
            AiCPURegOp CustomOpBuilder CustomRegOp DataType TBERegOp custom_info_register kernel
            op_info_register
        """,
    },
    "it is an internal of MindSpore's compiler": {
        "mindspore": "Node NodeType ScopedValue SymbolTree",
        "ops": """
            Reusing augassign_add augassign_div augassign_floordiv augassign_mod augassign_mul
            augassign_sub env_get get_vm_impl_fn
        """,
    },
    "it is a kernel of MindSpore's own THOR; use nn.thor": {"ops.operations._thor_ops": "Cholesky"},
    "it reads the device queue of MindSpore's graph executor; use data_sink or Model.train": {
        "ops": "GetNext",
        "nn": "GetNextSingleOp",
    },
    "it is the rendezvous store of MindSpore's runtime; use init_process_group's init_method": {
        "mint.distributed": "TCPStore",
    },
    "it needs MindSpore's parameter servers": {
        "mindspore": "get_ps_context reset_ps_context set_ps_context",
        "Parameter": "set_param_ps",
        "nn.Cell": "set_param_ps",
    },
    "it uses the strategy files or pipeline stages of MindSpore's auto-parallel compiler; "
    "jaxms checkpoints contain whole Parameters": {
        "mindspore": """
            export_split_mindir get_ckpt_path_with_strategy
            build_searched_strategy load_distributed_checkpoint load_segmented_checkpoints
            merge_pipeline_strategys merge_sliced_parameter parameter_broadcast
            rank_list_for_transform restore_group_info_list sync_pipeline_shared_parameters
            transform_checkpoint_by_rank transform_checkpoints unified_safetensors
        """,
        "nn": "AdaSumByDeltaWeightWrapCell AdaSumByGradWrapCell PipelineGradReducer",
    },
}
CLASS_NAMESPACES = ("Tensor", "Parameter", "nn.Cell")
_REASONS = {
    (namespace, name): reason
    for reason, names_by_namespace in UNSUPPORTED_NAMES.items()
    for namespace, names in names_by_namespace.items()
    for name in names.split()
}
# The top level exports the names of these packages.
_TOP_LEVEL_SOURCES = ("common", "context", "parallel", "rewrite", "runtime", "train")


def find_reason(namespace: str, name: str) -> str | None:
    """Return why `name` of `namespace`, such as "ops.operations", is unsupported, or None."""
    if namespace in CLASS_NAMESPACES:
        return _REASONS.get((namespace, name))
    root = namespace.partition(".")[0]
    owners = (namespace, root, "mindspore") if root in _TOP_LEVEL_SOURCES else (namespace, root)
    return next((_REASONS[owner, name] for owner in owners if (owner, name) in _REASONS), None)


def list_names(namespace: str) -> list[str]:
    """Return the names that are listed under exactly `namespace`."""
    return [name for owner, name in _REASONS if owner == namespace]


def make_raising_function(
    namespace: str, name: str, message: object = None
) -> Callable[..., NoReturn]:
    """Return a function that raises NotImplementedError, by default with the listed reason."""
    path = ".".join(dict.fromkeys(["mindspore", namespace, name]))
    message = message or f"jaxms does not support '{path}': {find_reason(namespace, name)}."

    def raise_unsupported(*args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError(message)

    return raise_unsupported


class _PlaceholderType(type):
    """A placeholder is a class, so that it can be a base class, an annotation or a type to test."""

    def __getattr__(cls, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise_unsupported: Callable[..., NoReturn] = cls.__new__
        raise_unsupported()


def make_placeholder(namespace: str, name: str, message: object = None) -> type:
    """Return a class that raises when it is called or one of its attributes is read."""
    members = {"__new__": make_raising_function(namespace, name, message), "__module__": __name__}
    return _PlaceholderType(name, (), members)
