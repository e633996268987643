"""Tensor's methods, in each of MindSpore's overloads.

The operations' gradients are recorded through `ops`, so most cases here compare values only, and
return several results to share one compilation.
"""

from tests.conformance.case import (
    Case,
    Integers,
    Normal,
    Probabilities,
    make_array,
    make_expression_cases,
)
from tests.conformance.shared_inputs import TIED_VALUES

MASK = make_array([[1, 0, 1], [0, 0, 1]], "bool")
INDICES = make_array([[1, 0, 1]], "int32")

CASES = [
    *make_expression_cases("x", [
        "(x.abs(), x.acos(), x.asin(), x.atan(), x.ceil(), x.cos(), x.erf(), x.exp(), x.expm1(), x.floor(), x.log(), x.log1p(), x.neg())",
        "(x.reciprocal(), x.round(decimals=0), x.rsqrt(), x.sigmoid(), x.sign(), x.sin(), x.sqrt(), x.square(), x.tan(), x.isfinite(), x.isinf(), x.isnan())",
        "(x.softmax(axis=0), x.softmax(1, ms.float16), x.half().softmax(1, dtype=ms.float32).dtype)",
    ], Probabilities(2, 3), grad=False),
    Case("lambda x: x.tanh()", Probabilities(2, 3), grad=False, tolerance=5e-4),  # MindSpore's CPU kernel approximates tanh
    *make_expression_cases("x, y", [
        "(x.add(y, alpha=2.5), x.add(other=1, alpha=2), x.add([1, 2, 3]))",
        "(x.sub(other=y, alpha=3), x.sub(y=1), x.mul(other=y), x.div(other=y), x.pow(exponent=2), x.maximum(other=y), x.minimum(other=y))",
    ], Normal(2, 3), Normal(2, 3)),
    *make_expression_cases("x, y", [
        "(x.div(y, rounding_mode='floor'), x.clamp(max=0.5), x.clip(min=y))",
        "(x.equal(other=y), x.eq(other=y), x.not_equal(other=y), x.ne(other=y), x.less(other=y), x.lt(other=y), x.less_equal(other=y), x.le(other=y))",
        "(x.greater(other=y), x.gt(other=y), x.greater_equal(other=y), x.ge(other=y))",
        "(x.matmul(tensor2=y.T), x.matmul(other=y.T), x.mm(mat2=y.T))",
    ], Normal(2, 3), Normal(2, 3), grad=False),
    Case("lambda x: (x.bmm(mat2=x), x.inverse())", make_array([[[2, 1], [1, 3]]]), grad=False),
    Case("lambda x: (x.add(x, alpha=2), x.sum(initial=2), x.prod(1, False, ms.float32), x.mean(dtype=ms.float32), x.trace(dtype=ms.float32))", Integers(9, 2, 3), grad=False),
    Case("lambda x: (x.cumsum(0), x.cumsum(dim=0), x.cumsum())", make_array([200, 100], "uint8")),
    *make_expression_cases("x", [
        "(x.logical_and(other=x[0]), x.logical_and(y=x[1]), x.logical_or(other=x[0]), x.logical_or(y=x[1]), x.logical_not())",
        "(x.all(axis=0, keep_dims=True), x.all(dim=1, keepdim=True), x.any(axis=(0, 1), keep_dims=True), x.any(dim=0, keepdim=True))",
    ], MASK),
    *make_expression_cases("x", [
        "(x.sum(dim=1, keepdim=True), x.sum(1, True, dtype=ms.float16), x.sum(1, ms.float16), x.sum(1, None, True, 2), x.sum(Tensor([1])))",
        "(x.mean(axis=1, keep_dims=True), x.mean(1, dtype=ms.float16), x.prod(dim=1, keepdim=True))",
        "((x * 3).cumsum(axis=1, dtype=ms.int32), x.cumsum(1, ms.float16), x.cumsum(dim=1))",
        "(x.argmax(axis=1, keepdims=True), x.argmax(dim=0, keepdim=True), x.argmin(axis=1, keepdims=True), x.argmin(dim=0, keepdim=True))",
        "(x.max(dim=1, keepdim=True), x.max(1, keepdims=True), x.max(1, return_indices=False), x.max(axis=1, return_indices=True), x.max((1,)))",
        "(x.min(dim=1, keepdim=True), x.min(1, keepdims=True), x.min(axis=1, return_indices=True))",
        "(x.var(axis=1, ddof=1, keepdims=True), x.var(1, True), x.std(1, 1, True), x.std(dim=1, correction=1, keepdim=True), x.std(1, correction=0))",
        "(x.norm(ord=1, dim=1, keepdim=True), x.trace(offset=1))",
    ], Normal(2, 3), grad=False),
    *make_expression_cases("x", ["x.max(axis=1) + x.min(axis=1)", "x.max((1,)) + x.max()"], TIED_VALUES),
    *make_expression_cases("x, mask", [
        "(x.amax(1, initial=0.2, where=mask), x.amin(axis=1, keepdims=True, initial=0.2, where=mask), x.amax(1, initial=0.5))",
        "(x.max(axis=(1,), initial=0.2, where=mask), x.max(1, initial=0.5), x.min(1, initial=0.2, where=mask), x.min(axis=1, initial=0.2, where=False))",
        "(x.select(condition=mask, y=0.0), x.select(dim=1, index=-1), x.select(1, index=2), x.masked_fill(mask=mask, value=Tensor(1.0)))",
    ], Normal(2, 3), MASK),
    *make_expression_cases("x, indices", [
        "(x.gather(1, indices), x.gather(dim=1, index=indices), x.gather(1, index=indices), x.gather_elements(dim=1, index=indices))",
        "(x.gather(input_indices=indices, axis=1), x.gather(indices[0, :2], 1, batch_dims=1), x.index_select(dim=1, index=indices[0]), x.index_select(axis=1, index=indices[0]))",
    ], Normal(2, 3), INDICES),
    *make_expression_cases("x", [
        "(x.sort(dim=0, descending=True, stable=True), x.sort(axis=0), x.topk(k=1, dim=0, largest=False), x.diagonal(offset=1), x.tril(diagonal=1), x.triu(diagonal=1))",
        "(x.reshape(shape=(3, 2)), x.reshape(Tensor([3, 2])), x.view(shape=(3, 2)), x.view_as(other=x.T), x.reshape_as(other=x.T), x.ravel(), x.contiguous())",
        "(x.flatten('F'), x.flatten(order='C', start_dim=0), x[None].flatten(0, 1), x[None].flatten(1), x[None].flatten(start_dim=0, end_dim=1))",
        "(x[None].squeeze(axis=0), x.squeeze(0), x.unsqueeze(dim=0), x.unsqueeze(axis=1), x.expand_dims(axis=0))",
        "(x.broadcast_to(2, 2, 3), x.broadcast_to(shape=(2, 2, 3)), x.expand(2, -1, 3), x.expand_as(other=x[None]), x.expand_as(x=x[None]))",
        "(x.transpose(dim0=0, dim1=1), x.transpose(0, dim1=1), x.transpose((0, 1)), x.transpose(None), x.permute(dims=(1, 0)), x.permute(), x.swapaxes(axis0=0, axis1=1), x.t(), x.T, x.H)",
        "(x.split(split_size=2, dim=1), x.split(split_size_or_sections=[1, 2], axis=1), x.chunk(2, dim=1), x.chunk(chunks=2, axis=1), x.unbind(dim=1))",
        "(x.flip(dims=(1,)), x.tile(dims=(2, 1)), x.tile(reps=(2, 1)), x.tile(2, 1), x.repeat_interleave(repeats=2, dim=1))",
        "(x.to(), x.to(dtype=ms.int32), x.to(ms.int32, True, True), x.to(x.int()), x.to(other=x.int()), x.to('CPU'), x.to('CPU', ms.int32), x.to(None, ms.int32), x.to(device='CPU', dtype=ms.int32, copy=True))",
        "(x.astype(dtype=ms.int32, copy=False), x.type_as(other=x.int()), x.half(), x.float(), x.double(), x.long(), x.bool())",
        "(x.fill(value=2.0), x.new_ones(size=(2,), dtype=ms.int32), x.new_zeros(size=2), x.copy(), x.itemset(4, 3.0), x.itemset((0, 1), 3.0))",
        "(x.shape, x.dtype, x.ndim, x.dim(), x.size, x.numel(), x.itemsize, x.nbytes, x.strides)",
    ], Normal(2, 3), grad=False),
    Case("lambda x: (x.view(ms.int32), x.view(dtype=ms.int16))", make_array([[1, -2.5], [0, 3]])),
    Case("lambda: Tensor([1, 2], None, None, None, False, 'CPU')"),
    *make_expression_cases("x", [
        "x.cumsum(axis=0, dim=1)", "x.chunk(2, 0, dim=1)", "x.max(0, axis=1)", "x.max(1, False, keepdims=True)", "x.mean(0, dim=1)", "x.mean(0, False, keepdim=True)",
        "x.sum(axis=0, dim=1)", "x.sum(0, ms.int32, dtype=ms.float16)", "x.var(0, 0, correction=1)", "x.argmax(0, dim=1)", "x.sort(0, axis=1)", "x.split(1, 0, dim=1)",
        "x.flatten(0, start_dim=1)", "x.reshape(6, shape=(3, 2))", "x.unsqueeze(0, axis=1)", "x.sub(1, y=2)", "x.to(ms.int32, dtype=ms.float16)", "x.sub()",
        "x.amax(1, where=x > 0)",
    ], Normal(2, 3), raises=True),
]  # fmt: skip
