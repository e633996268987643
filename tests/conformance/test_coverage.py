"""Every public operation and layer has a recorded case or a test against a formula."""

import inspect
import pathlib
import re
import runpy

import pytest

import jaxms
from jaxms.ops import _grad_ops
from tests.conformance import programs
from tests.conformance.cases import FAMILIES
from tests.conformance.coverage import find_attribute_names, find_recorded_names

TESTS_DIRECTORY = pathlib.Path(__file__).parents[1]
NO_CPU_KERNEL = "MindSpore 2.10 has no CPU kernel"
# The operations without a recorded case: (names, test file or directory, reason).
FORMULA_TESTS = [
    (
        """AccumulateNV2 ComputeAccidentalHits CountNonZero Eigh Fmin Gamma HistogramFixedWidth
        MatrixExp Ormqr Poisson Quantile Randperm Uniform fmin gamma matrix_exp
        nanquantile ormqr poisson quantile""",
        "ops/test_mathematics.py",
        NO_CPU_KERNEL,
    ),
    (
        """DropoutDoMask DropoutGenMask DynamicGRUV2 DynamicRNN Einsum
        FusedWeightScaleApplyMomentum einsum layer_norm roll""",
        "ops/test_formulas.py",
        NO_CPU_KERNEL,
    ),
    (
        """BatchToSpace BatchToSpaceND BatchToSpaceNDV2 Fills InplaceUpdate MoveTo Roll
        ScatterNonAliasingAdd SpaceToBatch SparseDenseCwiseDiv SparseGatherV2 SparseSegmentMean
        SplitV clamp_ csr_mm csr_mv csr_reduce_sum erfinv_ expand_as fills make_row_tensor
        make_sparse_tensor move_to normal_ random_ stop_gradient_ take type_as view_as""",
        "ops/array_formula_table.py",
        NO_CPU_KERNEL,
    ),
    (
        """DepthwiseConv2dNative ExtractImagePatches ExtractVolumePatches MultilabelMarginLoss
        RNNTLoss RmsNorm SoftMarginLoss TripletMarginLoss add_layer_norm add_rms_norm embedding
        incre_flash_attention moe_token_permute moe_token_unpermute
        multi_scale_deformable_attn_function multilabel_margin_loss prompt_flash_attention rms_norm
        rotary_position_embedding rotated_iou soft_margin_loss triplet_margin_loss""",
        "nn/test_formulas_without_cpu_kernel.py",
        NO_CPU_KERNEL,
    ),
    ("Coalesce coalesce", "ops/array_formula_table.py", "MindSpore 2.10 returns arbitrary entries"),
    ("flash_attention_score", "ops/test_attention.py", NO_CPU_KERNEL),
    (
        """CTCGreedyDecoder NonMaxSuppressionV3 NonMaxSuppressionWithOverlaps ctc_greedy_decoder""",
        "nn/test_layer_properties.py",
        "The shape of its result depends on the values, so it cannot be traced",
    ),
    ("UpdateThorGradient", "nn", NO_CPU_KERNEL),
    (
        "FloatStatus NPUAllocFloatStatus NPUClearFloatStatus NPUGetFloatStatus",
        "train",
        NO_CPU_KERNEL,
    ),
    ("SoftmaxGrad", "ops/test_formulas.py", "A direct call fails in MindSpore 2.10 on a CPU"),
    (
        """FusedBatchNorm FusedBatchNormGrad LayerNormBetaGammaBackprop LayerNormXBackprop
        MakeTuple ResizeBilinear TupleGetItem""",
        "ops/test_formulas.py",
        "MindSpore 2.10 does not export the class",
    ),
    (
        "AllGather AllReduce AlltoAll Broadcast ReduceOp ReduceScatter",
        "parallel",
        "It needs several ranks, and the recorder is one process",
    ),
    (
        """Assert PrimitiveWithCheck PrimitiveWithInfer PyFunc TensorDump hyper_add isconstant
        list_setitem make_list make_tuple prim_attr_register scalar_ne shape_mul switch
        tensordump tuple_setitem typeof""",
        "ops/test_python_operators.py",
        "It has Python values or side effects, or MindSpore runs it only in compiled code",
    ),
    (
        """AllGatherV AlltoAllV AlltoAllVC Barrier CollectiveGather CollectiveScatter
        NeighborExchangeV2 Receive Reduce ReduceScatterV Send""",
        "parallel/distributed_script.py",
        "It needs several ranks, and the recorder is one process",
    ),
    (
        """ApplyAdagradDA ApplyKerasMomentum FusedAdaFactor FusedAdaFactorWithGlobalNorm
        FusedCastAdamWeightDecay LARSUpdate SparseApplyAdadelta SparseApplyAdagradDA
        SparseApplyCenteredRMSProp SparseApplyFtrlV2 SparseApplyMomentum SparseApplyProximalAdagrad
        SparseApplyProximalGradientDescent SparseApplyRMSProp""",
        "ops/test_optimizers.py",
        "MindSpore 2.10's CPU kernel is missing, deprecated or wrong",
    ),
    ("Print print_", "ops/test_formulas.py", "It writes to stdout and returns no value"),
    (
        "HistogramSummary ImageSummary ScalarSummary TensorSummary",
        "train",
        "It returns no value, and MindSpore writes another file format",
    ),
]
FORMULA_NAMES = [name for names, _, _ in FORMULA_TESTS for name in names.split()]


def get_public_callables(module, package="jaxms."):
    return {
        name: value
        for name, value in vars(module).items()
        if callable(value) and not name.startswith("_") and value.__module__.startswith(package)
    }


def find_recorded_ids():
    """Return the ids of the objects that recorded cases use, so that an alias needs no case."""
    modules = {"ms": jaxms, "ops": jaxms.ops, "G": _grad_ops}
    for path in (
        "operations.sparse_ops",
        "operations.nn_ops",
        "operations._inner_ops",
        "function.nn_func",
    ):
        modules[f"ops.{path}"] = jaxms.ops
    return {
        id(vars(module).get(name))
        for prefix, module in modules.items()
        for name in find_recorded_names(prefix)
    }


def find_untested_operations():
    operations = get_public_callables(jaxms.ops)
    operations |= get_public_callables(_grad_ops, _grad_ops.__name__)
    tested_ids = find_recorded_ids() | {id(operations[name]) for name in FORMULA_NAMES}
    return [name for name, value in operations.items() if id(value) not in tested_ids]


def test_every_operation_has_a_recorded_case_or_a_formula_test():
    message = "Record a case, or add a row to FORMULA_TESTS if MindSpore cannot run one."
    assert find_untested_operations() == [], message


def test_operation_without_a_case_is_reported(monkeypatch):
    operator = type("NewOperator", (), {"__module__": "jaxms.ops._unary"})
    monkeypatch.setitem(vars(jaxms.ops), "NewOperator", operator)
    assert "NewOperator" in find_untested_operations()


@pytest.mark.parametrize(("names", "path"), [row[:2] for row in FORMULA_TESTS])
def test_formula_test_uses_its_operations(names, path):
    path = TESTS_DIRECTORY / path
    files = path.glob("test_*.py") if path.is_dir() else [path]
    source = "\n".join(file.read_text("utf-8") for file in files)
    if path.stem.endswith("formula_table"):
        source = "\n".join(row[0] for row in runpy.run_path(str(path))["TABLE"])
    assert set(names.split()) - find_attribute_names(source, "ops", "G") == set()


def test_formula_tests_list_no_recorded_operation():
    recorded_ids = find_recorded_ids()
    assert [name for name in FORMULA_NAMES if id(getattr(jaxms.ops, name)) in recorded_ids] == []


def test_only_attributes_of_the_prefix_count_as_uses():
    source = "ms.ops.add(ops.Abs, x.tan(), 'ops.sin', cos)  # ops.exp"
    assert find_attribute_names(source, "ops") == {"add", "Abs"}


def test_every_layer_occurs_in_a_test():
    stems = (
        "optimizer_formulas",
        "formulas",
        "thor_mindspore",
        "data_parallel",
        "mixed_precision",
        "model",
    )
    sources = [case.code for cases in FAMILIES.values() for case in cases]
    sources += [inspect.getsource(programs)]
    sources += [
        path.read_text("utf-8")
        for stem in stems
        for path in TESTS_DIRECTORY.glob(f"*/test_{stem}*.py")
    ]
    words = set(re.findall(r"\w+", " ".join(sources)))
    layers = get_public_callables(jaxms.nn)
    tested_ids = {id(value) for name, value in layers.items() if name in words}
    assert [name for name, value in layers.items() if id(value) not in tested_ids] == []
