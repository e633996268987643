"""Programs with hooks, state dicts and backward rules. Each returns a nested list of results."""

import importlib

import numpy as np


def _make_cell(ms):
    class Scale(ms.nn.Cell):
        def __init__(self):
            super().__init__()
            self.weight = ms.Parameter(ms.Tensor([2.0, -3.0]), name="weight")

        def construct(self, x, offset, y):
            return x * y * self.weight + offset, x + y

    return Scale(), ms.Tensor([1.0, 2.0]), ms.Tensor([5.0, 7.0])


def run_forward_hooks(ms):
    cell, x, y = _make_cell(ms)
    cell.register_forward_pre_hook(lambda cell, args: (args[0] * 2, *args[1:]))
    handle = cell.register_forward_pre_hook(
        lambda cell, args, kwargs: ((args[0] + 1, args[1]), {"y": kwargs["y"] * 3}),
        prepend=True,
        with_kwargs=True,
    )
    cell.register_forward_hook(lambda cell, args, output: output[0] * args[0])
    cell.register_forward_hook(lambda cell, args, output: None)
    results = [cell(x, 1, y=y), ms.grad(lambda x: cell(x, 1, y=y))(x)]
    handle.remove()
    return [*results, cell(x, 1, y)]


def run_backward_hooks(ms):
    (cell, x, y), observed = _make_cell(ms), []

    def scale_gradients(cell, grad_input, grad_output):
        observed.append([grad_input, grad_output])
        return grad_input[0] * 7, grad_input[1]

    cell.register_backward_pre_hook(lambda cell, gradients: (gradients[0] * 10, gradients[1]))
    handle = cell.register_backward_hook(scale_gradients)
    compute_gradients = ms.grad(lambda x, y: cell(x, 1, y), (0, 1), cell.trainable_params())
    results = [compute_gradients(x, y)]
    handle.remove()
    return [*results, compute_gradients(x, y), observed]


def run_backward_hook_of_first_layer(ms):
    layer, observed = ms.nn.Dense(2, 1, "ones", "ones"), []
    layer.register_backward_hook(lambda cell, *gradients: observed.append(gradients))
    x = ms.Tensor([[1.0, 2.0]])
    return [ms.grad(lambda: layer(x * 2) ** 2, None, layer.trainable_params())(), observed]


def run_tensor_hooks(ms):
    cell, x, y = _make_cell(ms)

    def compute_loss(x):
        hidden = x * x
        hidden.register_hook(lambda gradient: gradient + 1)
        hidden.register_hook(lambda gradient: gradient * 5)
        return cell(hidden, 0, y)[0] * cell.weight

    x.register_hook(lambda gradient: gradient - 100)
    handle = cell.weight.register_hook(lambda gradient: gradient * gradient)
    results = [ms.grad(compute_loss, 0, cell.weight)(x)]
    handle.remove()
    return [*results, ms.grad(compute_loss, 0, cell.weight)(x)]


def run_without_gradient(ms):
    cell, x, _ = _make_cell(ms)

    def compute_loss(x):
        hidden = x * cell.weight
        with ms._no_grad():
            constant = hidden * hidden
            hidden[0] = 7.0
        return constant * x + hidden * cell.weight

    return ms.value_and_grad(compute_loss, 0, cell.weight)(x)


def run_custom_function(ms):
    class ScaledProduct(ms._Function):
        @staticmethod
        def forward(ctx, x, scale, y):
            ctx.save_for_backward(x * 2, y)
            ctx.scale = scale
            return x * y, x + y

        @staticmethod
        def backward(ctx, first, second):
            doubled, y = ctx.saved_tensors
            return first * doubled + second, None, first * y * ctx.scale

    _, x, y = _make_cell(ms)
    return ms.value_and_grad(lambda x, y: ScaledProduct.apply(x * x, 3, y), (0, 1))(x, y)


def run_jacobians_of_a_cell(ms):
    _, x, y = _make_cell(ms)

    class Pair(ms.nn.Cell):
        def construct(self, x, y):
            return x.reshape(2, 1) * y, (x * x).sum(keepdims=True)

    return [
        transform(Pair(), positions, has_aux)(x, y)
        for transform in (ms.jacrev, ms.jacfwd)
        for positions, has_aux in [((0, 1), False), (1, True)]
    ]


def run_state_dict(ms):
    def make_network():
        cell = _make_cell(ms)[0]
        cell.register_buffer("count", ms.Tensor([1, 2]))
        cell.register_buffer("cache", ms.Tensor([3.0]), persistent=False)
        cell.register_buffer("absent", None)
        return ms.nn.SequentialCell(cell, ms.nn.Dense(1, 1, "ones", "ones"), cell)

    network = make_network()
    state = network.state_dict(prefix="net.")
    results = [list(state), list(network.named_buffers()), network.get_buffer("0.cache")]
    values = {"0.count": ms.Tensor([8.0, 9.0]), "1.bias": ms.Tensor([4.0]), "1.x": ms.Tensor(0)}
    results += [network.load_state_dict(values, strict=False), list(state.values())]
    for invalid_values, strict in [(values, True), ({"1.bias": ms.Tensor([1.0, 2.0])}, False)]:
        try:
            network.load_state_dict(invalid_values, strict)
        except RuntimeError:
            results.append("RuntimeError")
    network.update_cell_prefix()
    network.generate_scope()
    return [*results, network[1].param_prefix, network.get_sub_cell("1").get_scope()]


def run_executor_gradient(ms):
    executor = importlib.import_module(f"{ms.__name__}.common.api")._pynative_executor
    cell, x, y = _make_cell(ms)
    count = ms.Parameter(ms.Tensor(1.0), name="count", requires_grad=False)

    def compute_loss(x, y):
        ms.ops.assign_add(count, ms.Tensor(1.0))
        return (cell(x, 1, y)[0] * count).sum()

    executor.set_grad_flag(True)
    executor.new_graph(compute_loss, x, y=y)
    loss = compute_loss(x, y=y)
    executor.end_graph(compute_loss, loss, x, y=y)
    operation = ms.ops.GradOperation(get_by_list=True)
    return [loss, executor.grad(compute_loss, operation, (cell.weight,), None, False, x, y), count]


def flatten_results(value, path="result"):
    """Return NumPy arrays by their index paths, so that the nesting is compared too."""
    if isinstance(value, tuple | list):
        groups = (flatten_results(item, f"{path}[{i}]") for i, item in enumerate(value))
        return {key: array for group in groups for key, array in group.items()}
    return {path: np.array(value.asnumpy() if hasattr(value, "asnumpy") else str(value))}


PROGRAMS = {name: value for name, value in globals().items() if name.startswith("run_")}
