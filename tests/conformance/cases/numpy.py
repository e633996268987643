"""The functions of `mindspore.numpy`."""

from tests.conformance.case import (
    Case,
    Integers,
    Normal,
    Positive,
    make_array,
    make_expression_cases,
)


def make_call_case(parameters, calls, *inputs, **options):
    """Return one case that makes several calls, which then share one compilation."""
    body = ", ".join(f"ms.numpy.{call}" for call in calls)
    return Case(f"lambda {parameters}: ({body},)", *inputs, **({"grad": False} | options))


CASES = [
    *(Case(f"lambda: ms.numpy.{body}") for body in (
        "zeros((2, 1))", "ones(2, ms.int32)", "arange(3)", "arange(0.5, 2)", "eye(2, 3, 1)", "full((2,), 1)", "array([[1, 2]])", "array([1.5])", "linspace(0, 1, 3)",
    )),
    *make_expression_cases("x", [f"ms.numpy.{body}" for body in (
        "tile(x, (2, 1))", "where(x > 0, x, 0.0)", "sum(x, 1, keepdims=True)", "mean(x, 0)", "reshape(x, (3, 2))", "expand_dims(x, 1)", "concatenate((x, x), 1)",
        "norm(x, axis=1)", "ones_like(x)", "stack((x, x), -1)", "diag(x[0])", "split(x, 3, 1)", "squeeze(x[:1])", "flip(x, 1)", "pad(x, ((1, 0), (0, 2)))",
        "greater(x, 0)", "matmul(x, x.T)", "multiply(x, x)", "power(x, 2)", "repeat(x, 2, 1)", "transpose(x)", "clip(x, -0.5, 0.5)", "broadcast_to(x, (2, 2, 3))",
        "copy(x)", "absolute(x)", "amax(x, 1)", "argmax(x, 1)", "maximum(x, 0)", "minimum(x, 0)", "rot90(x)", "square(x)", "tril(x)", "vstack((x, x))",
        "roll(x, 1, 1)", "tensordot(x, x.T, 1)", "meshgrid(x[0], x[1], indexing='ij')", "exp(x)", "log(x * x)", "sqrt(x * x)",
    )], Normal(2, 3), grad=False),
    make_call_case("", ["zeros(shape=2, dtype=float)", "ones(2, 'int')", "eye(N=2, M=3, k=-1, dtype=int)", "full(2, [1, 2])", "full(shape=2, fill_value=1, dtype=ms.float16)"]),
    make_call_case("", ["arange(5, step=2)", "arange(1, stop=4, dtype=ms.int64)", "array(obj=[1, 2], dtype=float, ndmin=2)", "asarray(a=[1, 2])", "add(1, 2)"]),
    make_call_case("", ["linspace(0, 1, 4, False, True)", "linspace(-5, 0, num=3, dtype=ms.int32)", "linspace([0, 1], [1, 3], 3, axis=1)"]),
    make_call_case("", ["rand().shape", "rand(2, 3, dtype=ms.float16).dtype", "randn((2, 3)).shape", "randn(2, dtype=ms.float16).dtype"]),
    make_call_case("x", ["zeros_like(a=x)", "ones_like(x, ms.int32, (2,))", "full_like(x, 2, shape=(3,))", "array(x, copy=False)", "meshgrid(x[0], x[:, 0], sparse=True)"], Normal(2, 3)),
    make_call_case("x", [f"{name}(x, ms.float16)" for name in ("abs", "absolute", "cos", "exp", "floor", "isinf", "isnan", "log", "sign", "sin", "sqrt", "square", "tanh")], Positive(2, 3)),
    make_call_case("x, y", [f"{name}(x1=x, x2=y, dtype=ms.float16)" for name in ("add", "subtract", "multiply", "divide", "power", "maximum", "minimum", "equal", "greater", "greater_equal", "less")], Positive(2, 3), Positive(2, 3)),
    make_call_case("x", ["add(x, 1.0)", "divide(x, 2.0)", "power(x, 2)", "multiply(x, Tensor(2.0))", "maximum(x, 0.5)", "where(x, x, 0.0)", "concatenate((x, x.int()))"], Normal(2, 3, dtype="float16")),
    make_call_case("x", ["sign(x)", "norm(x)", "divide(x, x)", "maximum(x, 2.5)", "clip(x, xmin=None, xmax=2.5)", "sin(x.to(ms.uint8))", "where(x > 2, 1, 0)"], Integers(5, 2, 3, low=1)),
    Case("lambda x: ms.numpy.matmul(x, x, ms.float16)", Normal(3, 3)),
    make_call_case("x", ["outer(x, x[0])", "triu(m=x, k=1)", "tril(x[0])", "diag(v=x, k=1)", "norm(x, 1, 1, True)", "clip(x, x[0], x[0] + 1, ms.float16)"], Normal(2, 3)),
    make_call_case("x, mask", ["amax(x, 1, False, 0.2, mask)", "amin(x, 1, True, initial=0.2, where=mask)", "sum(x, 1, ms.float16, True, 2)", "mean(x * 4, 1, True, ms.int32)", "argmin(a=x, axis=1)"], Normal(2, 3), make_array([[1, 0, 1], [0, 0, 1]], "bool")),
    make_call_case("x", ["reshape(x=x, new_shape=6)", "ravel(x=x)", "swapaxes(x=x, axis1=0, axis2=1)", "transpose(x, (0, 1))", "expand_dims(x, (0, -1))", "tile(a=x, reps=2)", "flip(x)", "roll(a=x, shift=1)", "rot90(a=x, k=-1, axes=(1, 0))"], Normal(2, 3)),
    make_call_case("x", ["concatenate((x, x), None)", "concatenate(x)", "stack(x, 1)", "hstack(tup=(x, x))", "hstack((x[0], x[1]))", "hstack(x)", "vstack((x[0], x))", "split(x, [1, -1], 1)"], Normal(2, 3)),
    make_call_case("x", [
        "pad(x, 1, constant_values=(2, 3))", "pad(x, (1, 2), 'mean', 2)", "pad(x, 2, 'linear_ramp', end_values=3)", "pad(x, 1, 'reflect', reflect_type='odd')", "pad(x, 1, 'edge')",
        "pad(x, 1, lambda vector, width, axis, options: vector * options['factor'], factor=2)[1:-1, 1:-1]",
    ], Normal(2, 3)),
    *make_expression_cases("x", ["ms.numpy.where(x > 0)", "ms.numpy.clip(x, None, None)", "ms.numpy.amax(x, where=x > 0)", "ms.numpy.pad(x, 1, 'unknown')"], Normal(2, 3), raises=True),
]  # fmt: skip
