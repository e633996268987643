"""COO and CSR tensors, and the operators on their components."""

from tests.conformance.case import Case, Normal, Probabilities, make_array, make_expression_cases

COO = "ms.COOTensor(Tensor([[0, 1], [1, 0], [1, 2]]), v, (2, 3))"
OTHER_COO = "ms.COOTensor(Tensor([[0, 0], [1, 0], [1, 1]]), v * 2, (2, 3))"
CSR = "ms.CSRTensor(Tensor([0, 1, 3], ms.int32), Tensor([1, 0, 2], ms.int32), v, (2, 3))"
OTHER_CSR = "ms.CSRTensor(Tensor([0, 2, 3], ms.int32), Tensor([0, 1, 1], ms.int32), v * 2, (2, 3))"
COMPONENTS, OTHER_COMPONENTS = (
    f"*{coo}.to_tuple()[:2], Tensor([2, 3])" for coo in (COO, OTHER_COO)
)
BATCH = "*[Tensor(x, ms.int32) for x in ([2, 2, 3], [0, 2, 3], [0, 2, 2, 0, 0, 1], [0, 2, 1])], v"
MATRIX = "*[Tensor(x, ms.int32) for x in ([2, 3], [0, 3], [0, 1, 3], [1, 0, 2])], v"
UNARY_NAMES = "abs acos asin asinh atan atanh ceil cos cosh exp expm1 floor inv isfinite isinf isnan log log1p neg relu relu6 round sigmoid sin sinh softsign sqrt square tan tanh"
CASES = [
    *[
        Case(f"lambda v: ({', '.join(f'ops.{prefix}_{name}({x}).values' for name in UNARY_NAMES.split())}, ops.{prefix}_acosh({x.replace(' v,', ' v + 1,')}).values)", Probabilities(3), grad=False, tolerance=5e-4)  # MindSpore approximates tanh
        for prefix, x in (("coo", COO), ("csr", CSR))
    ],
    *make_expression_cases("v, d", [
        f"{COO}.to_dense()", f"{COO} + d", f"{COO} - d", f"({COO} * d).values", f"({COO} / d).values", f"(-{COO}).abs().astype(ms.float16).to_tuple()", f"({COO} + {OTHER_COO}).to_tuple()",
        f"ops.coo_add({COO}, {OTHER_COO}, Tensor(0.7)).to_tuple()", f"ops.coo_concat([{COO}, {OTHER_COO}], 1).to_tuple()",
        "ms.COOTensor(Tensor([[1, 1], [0, 2], [1, 1]]), v, (2, 3)).coalesce().to_tuple()",
        "ops.dense_to_sparse_coo(ops.relu(d)).to_tuple()", "ops.dense_to_sparse_csr(ops.relu(d)).to_tuple()", "ops.relu(d).to_coo().to_tuple()", "ops.relu(d).to_csr().to_tuple()",
        f"ops.csr_to_dense({CSR})", f"ops.csr_to_coo({CSR}).to_tuple()", f"({CSR} - {OTHER_CSR}).to_tuple()", f"ops.csr_add({CSR}, {OTHER_CSR}, Tensor(2.0), Tensor(0.5)).to_tuple()",
        f"ops.csr_softmax({CSR}, ms.float32).to_tuple()", f"ops.csr_mul({CSR}, 2.0)", f"ops.csr_div({CSR}, Tensor(2.0))", f"({CSR}.size, {CSR}.ndim, {CSR}.itemsize, {CSR}.dtype)",
        "ms.RowTensor(Tensor([1, 0]), d, (4, 3)).dense_shape",
        f"ops.SparseToDense()(*{COO}.to_tuple())", f"ops.SparseTensorDenseAdd()({COMPONENTS}, d)", f"ops.SparseTensorDenseMatmul(True)(*{COO}.to_tuple(), d)",
        f"ops.SparseTensorDenseMatmul(False, True)(*{COO}.to_tuple(), d)", f"ops.SparseSlice()({COMPONENTS}, Tensor([0, 1]), Tensor([2, 5]))",
        *(f"ops.operations.sparse_ops.{call}" for call in [
            f"SparseToDenseV2()({COO}.indices, Tensor([2, 3]), v, Tensor(7.0))", f"SparseAdd()({COMPONENTS}, {OTHER_COMPONENTS}, Tensor(0.0))",
            f"SparseDenseCwiseAdd()({COMPONENTS}, d[0])", f"SparseDenseCwiseMul()({COMPONENTS}, d)",
            f"SparseSparseMaximum()({COMPONENTS}, {OTHER_COMPONENTS})", f"SparseSparseMinimum()({COMPONENTS}, {OTHER_COMPONENTS})",
            f"SparseConcat(0)(*zip(({COMPONENTS}), ({OTHER_COMPONENTS})))", "SparseReorder()(Tensor([[1, 1], [0, 2], [1, 0]]), v, Tensor([2, 3]))",
            f"SparseReshape()({COO}.indices, Tensor([2, 3]), Tensor([-1, 1, 2]))", f"SparseSoftmax()({COMPONENTS})",
            *(f"SparseSegment{name}()(d, Tensor([1, 0, 1]), Tensor([0, 1, 1]))" for name in ("Sum", "SqrtN")),
            *(f"SparseSegment{name}WithNumSegments()(d, Tensor([1, 0, 1]), Tensor([0, 2, 2]), Tensor([4]))" for name in ("Sum", "Mean", "SqrtN")),
            f"CSRSparseMatrixToSparseTensor()({BATCH})", f"CSRSparseMatrixToDense()({BATCH})", f"SparseMatrixNNZ()({BATCH})", f"SparseMatrixSoftmax(ms.float32)({MATRIX})", f"SparseMatrixTranspose()({BATCH})",
            f"SparseMatrixAdd()({MATRIX}, {MATRIX}, Tensor(2.0), Tensor(0.5))", f"SparseMatrixMatMul(transpose_x2=True)({BATCH}, ops.stack([d, -d]))",
            f"SparseTensorToCSRSparseMatrix()({COMPONENTS})", f"DenseToCSRSparseMatrix()(d, {COO}.indices)",
        ]),
    ], Normal(3), make_array([[1.5, -2, 0.5], [-1, 3, 2]]), grad=False),
]  # fmt: skip
