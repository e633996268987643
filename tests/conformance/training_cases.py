"""Cases that run several steps on state, or on the host. This module imports no framework."""

import importlib
import zlib

import numpy as np

from tests.conformance.case import Case, _flatten_outputs, _to_numpy


class StatefulCase(Case):
    """A case whose `code` is evaluated with the modules of training in scope."""

    def evaluate_code(self, ms, **names):
        namespace = {"ms": ms, "nn": ms.nn, "ops": ms.ops, "np": np, "Tensor": ms.Tensor}
        namespace["train"] = importlib.import_module(f"{ms.__name__}.train")
        if "optim." in self.code:
            namespace["optim"] = importlib.import_module(f"{ms.__name__}.experimental.optim")
        return eval(self.code, namespace | names)

    def make_rng(self):
        return np.random.RandomState(zlib.crc32(self.name.encode()))


class UpdateCase(StatefulCase):
    """An operator, called twice. An input "w" is a weight, "s" positive state and "g" a gradient.

    "m" is state of either sign, and "r" and "i" are the rows and indices of a sparse gradient.
    """

    indices = (3, 0)

    def run(self, ms, wrap=lambda function: function):
        rng, operator, inputs = self.make_rng(), self.evaluate_code(ms), []
        for index, kind in enumerate(self.inputs):
            if kind in ("w", "m", "s"):
                low, high = {"w": (-2, 2), "m": (-0.3, 0.3), "s": (0.5, 1.5)}[kind]
                values = np.float32(rng.uniform(low, high, (4, 3)))
                inputs.append(ms.Parameter(ms.Tensor(values), f"input{index}"))
            elif kind in ("g", "r"):
                row_count = 4 if kind == "g" else len(self.indices)
                inputs.append(ms.Tensor(np.float32(rng.standard_normal((row_count, 3)))))
            elif kind == "i":
                inputs.append(ms.Tensor(np.int32(self.indices)))
            else:
                inputs.append(self.convert_constant(ms, kind))
        step = wrap(lambda: operator(*inputs))
        step()
        outputs = _flatten_outputs(step())
        results = {"output count": np.array(len(outputs))}
        return results | {x.name: _to_numpy(x) for x in inputs if isinstance(x, ms.Parameter)}

    def convert_constant(self, ms, value):
        """A number in a list stays a Python number. Any other becomes a Tensor."""
        if isinstance(value, list):
            return value[0]
        return ms.Tensor(value, ms.int32 if isinstance(value, int) else ms.float32)


def make_weights(ms, rng):
    shapes = {"weight": (3, 4), "bias": (3,), "gamma": (2,)}
    return [
        ms.Parameter(ms.Tensor(np.float32(rng.standard_normal(shape))), name)
        for name, shape in shapes.items()
    ]


class OptimizerCase(StatefulCase):
    """An optimizer of the weights `p`. Compares all its Parameters after seven steps."""

    def run(self, ms, wrap=lambda function: function):
        rng = self.make_rng()
        weights = make_weights(ms, rng)
        optimizer = self.evaluate_code(ms, p=weights)
        step = wrap(lambda *gradients: optimizer(gradients))
        for _ in range(7):
            step(*(ms.Tensor(np.float32(rng.standard_normal(w.shape))) for w in weights))
        # MindSpore does not register the Parameters in an optimizer's plain lists.
        unregistered = ("learning_rate_group", "mu_", "eta_") if "optim." in self.code else ()
        return {
            parameter.name: _to_numpy(parameter)
            for parameter in optimizer.get_parameters()
            if not parameter.name.startswith((*unregistered, "Parameter", "fake_"))
        }


class SchedulerCase(StatefulCase):
    """A scheduler of the optimizer `o`, which has two groups. The inputs are those of its steps."""

    def run(self, ms, wrap=lambda function: function):
        optim = importlib.import_module(f"{ms.__name__}.experimental.optim")
        first, *others = make_weights(ms, self.make_rng())
        optimizer = optim.SGD([{"params": [first], "lr": 2.0}, {"params": others}], 0.5)
        scheduler = self.evaluate_code(ms, o=optimizer, S=optim.lr_scheduler)
        rates = [scheduler.get_last_lr()[0].asnumpy().item()]
        for arguments in [(value,) for value in self.inputs] or [()] * 14:
            scheduler.step(*arguments)
            rates += [rate.asnumpy().item() for rate in scheduler.get_last_lr()]
        return {"rates": np.float32(rates)}


class HostCase(StatefulCase):
    """A function of NumPy arrays, which is never compiled. Its results are compared in float32."""

    def run(self, ms, wrap=None):
        rng = self.make_rng()
        inputs = [x.draw_array(rng) if hasattr(x, "draw_array") else x for x in self.inputs]
        outputs = map(_to_array, _flatten_outputs(self.evaluate_code(ms)(*inputs)))
        return {f"output {index}": value for index, value in enumerate(outputs)}


def _to_array(value):
    array = np.asarray(value.asnumpy() if hasattr(value, "asnumpy") else value)
    return array if array.dtype.kind == "U" else array.astype(np.float32)
