"""Jacobians, derivatives of higher order, gradient hooks, and operators on Python values."""

from tests.conformance.case import Integers, Normal, make_expression_cases

CASES = make_expression_cases("x, y", [
    "ms.jacrev(ops.mul, (0, 1))(x, y)",
    "ms.jacfwd(ops.mul, (0, 1))(x, y)",
    "ops.linearize(ops.mul, (x, x + y))[1]((x * y, x))",
    "ops.jet(ops.sin, x, ops.stack((x * 2, x * x, x)))",
    "ops.derivative(ops.exp, x, 2)",
    "ops.get_grad(ms.grad(ops.mul, (0, 1), return_ids=True)(x, y), 1)",
    "ops.Partial()(ops.mul, x)(y)",
    "ops.TensorToTuple()(Tensor([1, 2]))",
], Normal(2, 3), Normal(3), grad=False)  # fmt: skip
CASES += make_expression_cases("x", [
    "ops.HookBackward(lambda gradients: gradients[0] * 3)(x * x)",
    "ops.InsertGradientOf(ops.sin)(x * x)",
    "ms.recompute(nn.Softmax(), x)",
], Normal(2, 3))  # fmt: skip
CASES += make_expression_cases("x, y", [
    "(ops.scalar_add(x, y), ops.scalar_sub(x, y), ops.scalar_mul(x, y), ops.scalar_div(x, y), ops.scalar_floordiv(x, y), ops.scalar_mod(x, y), ops.scalar_pow(x, y))",
    "(ops.scalar_max(x, y), ops.scalar_min(x, y), ops.scalar_uadd(x), ops.scalar_usub(x), ops.scalar_log(y))",
    "(ops.scalar_eq(x, y), ops.scalar_lt(x, y), ops.scalar_le(x, y), ops.scalar_gt(x, y), ops.scalar_ge(x, y))",
], -7, 2, grad=False)  # fmt: skip
CASES += make_expression_cases("x, y", [
    "ms.grad(ops.mul, (0, 1))(x, y)",
    "ms.vjp(ops.mul, x, y)[1](x + y)",
], Integers(9, 3), Integers(9, 3), grad=False)  # fmt: skip
CASES += make_expression_cases("x", [
    "ms.grad(ops.exp)(ops.Complex()(x, x + 1)).imag()",
], Normal(3), grad=False)  # fmt: skip
