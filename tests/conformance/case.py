"""Defining a case, and running it on MindSpore or on jaxms. This module imports neither."""

import importlib
import zlib

import numpy as np


class RandomInput:
    """An input array, drawn from a generator that is seeded with the case's name."""

    def __init__(self, *shape, dtype="float32"):
        self.shape, self.dtype = shape, dtype

    def draw_array(self, rng):
        return np.asarray(self.draw_values(rng)).astype(self.dtype)

    def __repr__(self):
        return f"{self.dtype}{list(self.shape)}"


class Normal(RandomInput):
    """Standard normal values."""

    def draw_values(self, rng):
        return rng.standard_normal(self.shape)


class Positive(RandomInput):
    """Uniform values in [0.2, 2)."""

    def draw_values(self, rng):
        return rng.uniform(0.2, 2, self.shape)


class Probabilities(RandomInput):
    """Uniform values in [0.05, 0.95)."""

    def draw_values(self, rng):
        return rng.uniform(0.05, 0.95, self.shape)


class Integers(RandomInput):
    """Uniform integers in [low, high)."""

    def __init__(self, high, *shape, dtype="int32", low=0):
        super().__init__(*shape, dtype=dtype)
        self.low, self.high = low, high

    def draw_values(self, rng):
        return rng.uniform(self.low, self.high, self.shape)


class Booleans(RandomInput):
    """True or False with equal probability."""

    def __init__(self, *shape):
        super().__init__(*shape, dtype="bool")

    def draw_values(self, rng):
        return rng.rand(*self.shape) < 0.5


def make_array(values, dtype="float32"):
    """Return a constant input."""
    return np.array(values, dtype)


class Case:
    """An expression that evaluates to a callable, and the inputs to call it with.

    Args:
        grad: Compare the gradients of the first output, for float inputs and parameters.
        train: Call `set_train` first.
        raises: The call must raise MindSpore's exception type.
        tolerance: Relative and absolute. Give the reason wherever it is not the default.
    """

    def __init__(self, code, *inputs, grad=True, train=False, raises=False, tolerance=None):
        self.code, self.inputs = code, inputs
        self.grad, self.train, self.raises, self.tolerance = grad, train, raises, tolerance
        self.name = f"{code} on {', '.join(map(_format_input, inputs))}" + " training" * train

    def run(self, ms, wrap=lambda function: function):
        """Return the outputs, parameters and gradients as NumPy arrays by name."""
        # RandomState gives the same numbers in every version of NumPy.
        rng = np.random.RandomState(zlib.crc32(self.name.encode()))
        namespace = {"ms": ms, "nn": ms.nn, "ops": ms.ops, "np": np, "Tensor": ms.Tensor}
        namespace["G"] = importlib.import_module(f"{ms.__name__}.ops.operations._grad_ops")
        importlib.import_module(f"{ms.__name__}.numpy")
        function = eval(self.code, namespace)
        parameters = _randomize_parameters(ms, function, rng)
        if self.train:
            function.set_train()
        values = [x.draw_array(rng) if isinstance(x, RandomInput) else x for x in self.inputs]
        inputs = [ms.Tensor(x) if isinstance(x, np.ndarray) else x for x in values]

        outputs = _flatten_outputs(wrap(function)(*inputs))
        results = {f"output {i}": _to_numpy(x) for i, x in enumerate(outputs)}
        results |= {f"parameter {i} {p.name}": _to_numpy(p) for i, p in enumerate(parameters)}
        first_output = results["output 0"]
        if self.grad and first_output.dtype.kind == "f":
            cotangent = np.asarray(rng.standard_normal(first_output.shape), first_output.dtype)
            results |= _compute_gradients(
                ms, wrap, function, inputs, parameters, ms.Tensor(cotangent)
            )
        return results


class EquivalentCase(Case):
    """A case that MindSpore has no CPU kernel for. It records `reference` in its place.

    `reference` is the same computation by MindSpore's documentation, in operators that have one.
    """

    def __init__(self, code, reference, *inputs, **options):
        super().__init__(code, *inputs, **options)
        self.reference_case = Case(reference, *inputs, **options)
        self.reference_case.name = self.name

    def run(self, ms, wrap=lambda function: function):
        return (self.reference_case if ms.__name__ == "mindspore" else super()).run(ms, wrap)


def make_operator_cases(names, *inputs, **options):
    """Return one case for each operator class (capitalised) or function of `ops` in `names`."""
    codes = (f"ops.{name}()" if name[0].isupper() else f"ops.{name}" for name in names.split())
    return [Case(code, *inputs, **options) for code in codes]


def make_expression_cases(parameters, bodies, *inputs, **options):
    """Return one case `lambda parameters: body` for each body."""
    return [Case(f"lambda {parameters}: {body}", *inputs, **options) for body in bodies]


def _format_input(x):
    return f"{x.dtype}{x.tolist()}" if isinstance(x, np.ndarray) else repr(x)


def _randomize_parameters(ms, function, rng):
    parameters = list(function.get_parameters()) if isinstance(function, ms.nn.Cell) else []
    for parameter in parameters:
        low = 0.5 if "variance" in parameter.name else -1
        parameter.set_data(ms.Tensor(rng.uniform(low, 1, parameter.shape), parameter.dtype))
    return parameters


def _compute_gradients(ms, wrap, function, inputs, parameters, cotangent):
    float_indices = [i for i, x in enumerate(inputs) if "Float" in str(getattr(x, "dtype", ""))]
    weights = ms.ParameterTuple([p for p in parameters if p.requires_grad])

    def compute_weighted_output(*float_inputs):
        overrides = dict(zip(float_indices, float_inputs, strict=True))
        outputs = function(*(overrides.get(i, x) for i, x in enumerate(inputs)))
        return _flatten_outputs(outputs)[0] * cotangent

    if not float_indices and not weights:
        return {}
    operation = ms.ops.GradOperation(get_all=bool(float_indices), get_by_list=bool(weights))
    gradient_function = operation(compute_weighted_output, weights or None)
    gradients = _flatten_outputs(wrap(gradient_function)(*(inputs[i] for i in float_indices)))
    return {f"gradient {i}": _to_numpy(x) for i, x in enumerate(gradients)}


def _flatten_outputs(value):
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in _flatten_outputs(item)]
    return [value]


def _to_numpy(value):
    if hasattr(value, "asnumpy"):
        return np.array(value.asnumpy())
    return np.array(value if isinstance(value, int | float) else str(value))
