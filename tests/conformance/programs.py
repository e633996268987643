"""Stateful programs. Each takes the framework module and returns NumPy arrays by name."""

import numpy as np

PROGRAMS = {}
# MindSpore's CPU kernels approximate tanh, with errors up to 1e-4.
TOLERANCES = {"run_lstm_with_initial_state": 5e-4}


def register_program(function):
    PROGRAMS[function.__name__] = function
    return function


def _make_network(ms):
    nn = ms.nn

    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.features = nn.SequentialCell(
                [nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ReLU(), nn.MaxPool2d(2, 2)]
            )
            self.head = nn.Dense(8, 3)

        def construct(self, x):
            return self.head(self.features(x).view(x.shape[0], -1))

    net, rng = Net(), np.random.RandomState(0)
    for parameter in net.trainable_params():
        parameter.set_data(ms.Tensor(rng.uniform(-1, 1, parameter.shape), ms.float32))
    batches = [
        (ms.Tensor(rng.randn(6, 1, 4, 4), ms.float32), ms.Tensor(rng.randint(3, size=6), ms.int32))
        for _ in range(3)
    ]
    return net.set_train(), nn.SoftmaxCrossEntropyWithLogits(True, "mean"), batches


def _run_training(step, batches, net, optimizer):
    results = {f"loss {i}": step(*batch).asnumpy() for i, batch in enumerate(batches)}
    return results | {
        p.name: p.asnumpy() for cell in (net, optimizer) for p in cell.get_parameters()
    }


def _train_with_one_step_cell(ms, make_optimizer, **options):
    net, loss, batches = _make_network(ms)
    optimizer = make_optimizer(net.trainable_params())
    step = ms.nn.TrainOneStepCell(ms.nn.WithLossCell(net, loss), optimizer, **options)
    return _run_training(step, batches, net, optimizer)


@register_program
def train_momentum_with_decay_and_loss_scale(ms):
    return _train_with_one_step_cell(ms, lambda p: ms.nn.Momentum(p, 0.1, 0.9, 0.05, 8.0), sens=8.0)


@register_program
def train_momentum_with_learning_rate_list(ms):
    return _train_with_one_step_cell(ms, lambda p: ms.nn.Momentum(p, [0.1, 0.05, 0.2], 0.5))


@register_program
def train_momentum_with_schedule(ms):
    class HalvingSchedule(ms.nn.learning_rate_schedule.LearningRateSchedule):
        def construct(self, step):
            return 0.2 * 0.5 ** step.astype(ms.float32)

    return _train_with_one_step_cell(ms, lambda p: ms.nn.Momentum(p, HalvingSchedule(), 0.9))


@register_program
def train_momentum_with_parameter_groups(ms):
    def make_optimizer(parameters):
        groups = [
            {"params": parameters[1:], "weight_decay": 0.1},
            {"params": parameters[:1], "lr": 0.3, "grad_centralization": True},
            {"order_params": parameters},
        ]
        return ms.nn.Momentum(groups, 0.1, 0.9)

    return _train_with_one_step_cell(ms, make_optimizer)


@register_program
def train_with_value_and_grad(ms):
    net, loss, batches = _make_network(ms)
    optimizer = ms.nn.Momentum(net.trainable_params(), 0.1, 0.9)

    def compute_loss(x, y):
        logits = net(x)
        return loss(logits, y), logits

    value_and_grad = ms.value_and_grad(compute_loss, None, optimizer.parameters, has_aux=True)

    def run_step(x, y):
        (value, _), gradients = value_and_grad(x, y)
        optimizer(gradients)
        return value

    return _run_training(run_step, batches, net, optimizer)


@register_program
def train_with_custom_training_cell(ms):
    """The 1.x idiom calls the network twice, but BatchNorm updates its statistics once."""

    class TrainingStep(ms.nn.Cell):
        def __init__(self, network, optimizer):
            super().__init__(auto_prefix=False)
            self.network, self.optimizer = network.set_grad(), optimizer
            self.grad = ms.ops.GradOperation(get_by_list=True, sens_param=True)

        def construct(self, *inputs):
            loss = self.network(*inputs)
            sens = ms.ops.fill(loss.dtype, loss.shape, 2.0)
            gradients = self.grad(self.network, self.optimizer.parameters)(*inputs, sens)
            return ms.ops.depend(loss, self.optimizer(gradients))

    net, loss, batches = _make_network(ms)
    optimizer = ms.nn.Momentum(net.trainable_params(), 0.1, 0.9)
    return _run_training(
        TrainingStep(ms.nn.WithLossCell(net, loss), optimizer), batches, net, optimizer
    )


@register_program
def train_with_custom_optimizer(ms):
    class GradientDescent(ms.nn.Optimizer):
        def construct(self, gradients):
            rate = self.get_lr()
            gradients = self.scale_grad(self.decay_weight(gradients))
            for i in range(len(gradients)):
                ms.ops.assign_sub(self.parameters[i], rate * gradients[i])
            return True

    return _train_with_one_step_cell(ms, lambda p: GradientDescent(0.1, p, 0.1, 2.0))


@register_program
def run_assignments(ms):
    ops = ms.ops
    w, v = (ms.Parameter(ms.Tensor([1.0, 2.0]), name=name) for name in "wv")
    signs = ms.Tensor([1.0, -1.0])
    ops.Assign()(w, signs * 3)
    ops.AssignAdd()(w, signs)
    ops.AssignSub()(v, signs * 0.5)
    ops.assign_add(v, signs * 2)
    ops.ApplyMomentum()(w, v, ms.Tensor(0.1), signs, ms.Tensor(0.9))
    results = {"w": w.asnumpy().copy(), "v": v.asnumpy().copy()}
    ops.assign(w, signs)
    x = ms.Tensor(np.arange(6, dtype=np.float32).reshape(2, 3))
    row, alias = x[0], x
    alias += 10
    x[1][2] = -1
    x[0, :2] = ms.Tensor([7.0, 8.0])
    x[x == 3] = 0.5
    return results | {
        "reset": w.asnumpy(),
        "x": x.asnumpy(),
        "row": row.asnumpy(),
        "sum": alias.asnumpy(),
    }


@register_program
def list_names_after_appending_to_containers(ms):
    nn = ms.nn

    class Net(nn.Cell):
        def __init__(self, has_name_collision):
            super().__init__()
            self.stages, self.heads = nn.CellList(), nn.SequentialCell()
            for _ in range(3):
                self.stages.append(nn.SequentialCell(nn.Dense(1, 1), nn.PReLU()))
            self.heads.append(
                nn.SequentialCell(nn.Dense(1, 1)) if has_name_collision else nn.Dense(1, 1)
            )

        def construct(self, x):
            return self.heads(self.stages[0](x))

    nets = {"distinct": Net(False), "colliding": Net(True)}
    nets["colliding"].check_names_and_refresh_name()
    return {key: np.array([p.name for p in net.get_parameters()]) for key, net in nets.items()}


@register_program
def list_parameter_and_cell_names(ms):
    nn = ms.nn

    def make_parameter(name=None):
        return ms.Parameter(ms.Tensor([1.0]), name=name)

    class Inner(nn.Cell):
        def __init__(self):
            super().__init__()
            self.w, self.v = make_parameter(), make_parameter("named")
            self.pair = ms.ParameterTuple([make_parameter("a"), make_parameter()])
            self.unregistered = [make_parameter("listed"), nn.Dense(1, 1)]
            self.dense = nn.Dense(1, 1)
            self.权重 = make_parameter()
            self.norm = nn.BatchNorm1d(2)
            self.blocks = nn.CellList([nn.ReLU(), nn.PReLU()])
            self.blocks.append(nn.Embedding(2, 2))
            self.dense_alias = self.dense

    class Outer(nn.Cell):
        def __init__(self):
            super().__init__()
            self.inner = Inner()
            self.tail = nn.SequentialCell(nn.Dense(1, 1))
            self.tail.append(nn.LayerNorm((1,)))

    def format_parameters(cell):
        return np.array([f"{p.name} {p.shape} {p.requires_grad}" for p in cell.get_parameters()])

    outer = Outer()
    return {
        "inner": format_parameters(Inner()),
        "paths": np.array([path for path, _ in Inner().parameters_and_names()]),
        "outer": format_parameters(outer),
        "cells": np.array([path for path, _ in outer.cells_and_names()]),
        "wrapped": format_parameters(nn.WithLossCell(outer, nn.MSELoss())),
        "standalone": format_parameters(nn.BatchNorm2d(1)),
        "conv1d": format_parameters(nn.Conv1d(2, 3, 4, has_bias=True)),
        "training": np.array([outer.training, outer.set_train().inner.norm.training]),
    }


@register_program
def compute_gradient_variants(ms):
    x, y = ms.Tensor([1.0, 2.0]), ms.Tensor([3.0, -1.0])
    w = ms.Parameter(ms.Tensor([0.5, 2.0]), name="w")
    frozen = ms.Parameter(ms.Tensor([1.5, 1.0]), name="frozen", requires_grad=False)
    weights, grad_operation = ms.ParameterTuple([w, frozen]), ms.ops.GradOperation

    def compute_product(a, b):
        return a * a * b * w * frozen

    def compute_product_and_sum(a, b):
        return compute_product(a, b), a + b

    class CustomBpropCell(ms.nn.Cell):
        def construct(self, a, b):
            return a * b

        def bprop(self, a, b, out, dout):
            return dout * 2 + out, dout * a * a

    results = [
        ms.grad(compute_product)(x, y),
        ms.grad(compute_product, (0, 1))(x, y),
        ms.grad(compute_product, (0, 1))(x, 2.0),
        ms.grad(compute_product, None, w)(x, y),
        ms.grad(compute_product, 1, weights)(x, y),
        ms.grad(compute_product_and_sum, (0,))(x, y),
        ms.grad(compute_product_and_sum, has_aux=True)(x, y),
        ms.grad(compute_product, 0, [w], return_ids=True)(x, y),
        ms.grad(ms.grad(compute_product))(x, y),
        ms.grad(CustomBpropCell(), (0, 1))(x, y),
        ms.value_and_grad(compute_product_and_sum, 0, [w], has_aux=True)(x, y),
        ms.vjp(compute_product, x, y)[1](y),
        grad_operation()(compute_product)(x, y),
        grad_operation(get_all=True, sens_param=True)(compute_product_and_sum)(x, y, (y, x)),
        grad_operation(get_by_list=True)(compute_product, weights)(x, y),
        grad_operation(True, True)(compute_product, weights)(x, y),
    ]

    def format_value(value):
        if isinstance(value, tuple):
            return f"({', '.join(map(format_value, value))})"
        return str((value.asnumpy() + 0).tolist() if isinstance(value, ms.Tensor) else value)

    return {str(i): np.array(format_value(result)) for i, result in enumerate(results)}


OPTIMIZERS = {
    "SGD(p, 0.1, 0.8, 0.3, 0.05)",
    "SGD(p, [0.1, 0.2, 0.05], 0.9, nesterov=True)",
    "SGD(p, 0.1)",
    "Adam(p, 0.01, eps=1e-3, weight_decay=0.1, loss_scale=2.0)",
    "Adam(p, 0.01, 0.8, 0.9, use_nesterov=True)",
    "Adam(p, 0.01, beta2=0.5, use_amsgrad=True)",
    "AdamWeightDecay([{'params': p[:1], 'lr': 0.02}, {'params': p[1:], 'weight_decay': 0.3}])",
    "RMSProp(p, 0.05, 0.8, 0.5, 1e-3, weight_decay=0.1)",
    "RMSProp(p, 0.05, centered=True)",
    "Adagrad(p, 0.2, 0.1)",
    "FTRL(p, 0.2, 0.1, l2=0.1)",
}


@register_program
def step_other_optimizers(ms):
    results = {}
    for code in sorted(OPTIMIZERS):
        rng = np.random.RandomState(0)
        shapes = {"weight": (2, 3), "gamma": (3,)}
        p = [ms.Parameter(ms.Tensor(rng.randn(*s), ms.float32), n) for n, s in shapes.items()]
        optimizer = eval(f"ms.nn.{code}")
        for _ in range(3):
            optimizer(tuple(ms.Tensor(rng.randn(*w.shape), ms.float32) for w in p))
        results |= {f"{code} {w.name}": w.asnumpy() for w in (*p, *optimizer.get_parameters())}
    return results


@register_program
def run_in_place_operators(ms):
    ops, rng = ms.ops, np.random.RandomState(0)
    w, m, v = (ms.Parameter(ms.Tensor(rng.rand(3, 2), ms.float32), name) for name in "wmv")
    g, rows = ms.Tensor(rng.randn(3, 2), ms.float32), ms.Tensor([2, 0, 2], ms.int32)
    steps = [
        lambda: ops.Adam()(w, m, v, 0.81, 0.98, 0.1, 0.9, 0.99, 1e-3, g),
        lambda: ops.AdamWeightDecay()(w, m, v, 0.1, 0.9, 0.99, 1e-3, 0.2, g),
        lambda: ops.ScatterAdd()(w, rows, g),
        lambda: ops.ScatterUpdate()(m, rows[:2], g[:2]),
        lambda: ops.ScatterNdUpdate()(v, ms.Tensor([[1, 0], [2, 1]], ms.int32), g[0]),
    ]
    results = {}
    for index, step in enumerate(steps):
        step()
        results[str(index)] = np.stack([x.asnumpy() for x in (w, m, v)])
    return results


@register_program
def run_operators_with_data_dependent_shapes(ms):
    x = ms.Tensor([[3.0, 0.0], [1.0, 3.0]])
    results = [
        *ms.ops.Unique()(x.ravel()),
        *ms.ops.unique(x.ravel().astype(ms.int64)),
        ms.ops.MaskedSelect()(x, x > 0),
        ms.ops.masked_select(x, x[0] > 0),
        ms.ops.nonzero(x),
        x.itemset((0, 1), 5.0),
    ]
    return {str(i): result.asnumpy() for i, result in enumerate(results)}


@register_program
def run_lstm_with_initial_state(ms):
    rng, results = np.random.RandomState(0), {}
    x, h, c = (ms.Tensor(rng.randn(2, 3, 4), ms.float32) for _ in range(3))
    for layer, inputs in (
        (ms.nn.LSTM(4, 4, 2), (x, (h, c))),
        (ms.nn.LSTMCell(4, 4), (x[0], (h[0], c[0]))),
    ):
        for p in layer.get_parameters():
            p.set_data(ms.Tensor(rng.uniform(-1, 1, p.shape), ms.float32))
        output, state = layer(*inputs)
        results[type(layer).__name__] = np.concatenate(
            [y.asnumpy().ravel() for y in (output, *state)]
        )
    return results


@register_program
def compute_learning_rates(ms):
    nn = ms.nn
    cells = [
        nn.ExponentialDecayLR(0.1, 0.5, 3),
        nn.NaturalExpDecayLR(0.1, 0.5, 3, True),
        nn.InverseDecayLR(0.1, 0.5, 3, True),
        nn.CosineDecayLR(0.01, 0.1, 5),
        nn.PolynomialDecayLR(0.1, 0.01, 4, 2.0),
        nn.PolynomialDecayLR(0.1, 0.01, 3, 0.5, True),
        nn.WarmUpLR(0.1, 4),
    ]
    lists = [
        nn.exponential_decay_lr(0.1, 0.5, 9, 2, 3, True),
        nn.natural_exp_decay_lr(0.1, 0.5, 9, 2, 3),
        nn.inverse_decay_lr(0.1, 0.5, 9, 2, 3),
        nn.cosine_decay_lr(0.01, 0.1, 9, 2, 3),
        nn.polynomial_decay_lr(0.1, 0.01, 9, 2, 3, 0.5, True),
        nn.warmup_lr(0.1, 9, 2, 3),
        nn.piecewise_constant_lr([2, 5, 9], [0.1, 0.05, 0.01]),
    ]
    steps = [ms.Tensor(step, ms.int32) for step in range(8)]
    return {
        "cells": np.array([[cell(s).asnumpy() for s in steps] for cell in cells]),
        "lists": np.array(lists),
    }


@register_program
def update_loss_scales(ms):
    cell, scale = ms.nn.DynamicLossScaleUpdateCell(4.0, 2, 2), ms.Parameter(ms.Tensor(4.0), "scale")
    scaler, manager, results = (
        ms.amp.DynamicLossScaler(4.0, 2, 2),
        ms.amp.DynamicLossScaleManager(4, 2, 2),
        [],
    )
    for overflow in (0, 0, 0, 1, 0, 0, 1, 1, 1, 1, 0, 0):
        cell(scale, ms.Tensor(bool(overflow)))
        scaler.adjust(ms.Tensor(not overflow))
        manager.update_loss_scale(bool(overflow))
        results.append([float(scale), float(scaler.scale_value), manager.get_loss_scale()])
    return {"scales": np.array(results), "names": np.array([p.name for p in cell.get_parameters()])}


@register_program
def evaluate_metrics(ms):
    train, rng = ms.train, np.random.RandomState(0)
    scores, labels = rng.rand(2, 9, 6).astype(np.float32), rng.randint(6, size=(2, 9))
    classification_metrics = [
        train.Accuracy(),
        train.TopKCategoricalAccuracy(2),
        train.Top5CategoricalAccuracy(),
        train.Recall(),
        train.Fbeta(2),
    ]
    results = {}
    for metric, targets in [
        *((m, labels) for m in classification_metrics),
        (train.MAE(), scores[::-1]),
        (train.MSE(), scores[::-1]),
    ]:
        metric.clear()
        for batch in zip(scores, targets, strict=True):
            metric.update(*map(ms.Tensor, batch))
        results[type(metric).__name__] = np.float32(np.nan_to_num(metric.eval()))
    return results


@register_program
def fit_model_with_callbacks(ms):
    net, loss, batches = _make_network(ms)
    columns = tuple(
        np.concatenate([x.asnumpy() for x in column]) for column in zip(*batches, strict=True)
    )
    data = ms.dataset.NumpySlicesDataset(columns, shuffle=False).batch(9)
    events = []

    class EventRecorder(ms.train.Callback):
        def on_train_step_end(self, context):
            state = context.original_args()
            events.append(f"step {state.cur_epoch_num} {state.cur_step_num} of {state.batch_num}")

        def on_train_epoch_end(self, context):
            events.append(f"epoch {context.original_args().cur_epoch_num}")

    optimizer = ms.nn.Momentum(net.trainable_params(), 0.1, 0.9)
    model = ms.Model(net, loss, optimizer, metrics={"accuracy", "loss"})
    scheduler = ms.train.LearningRateScheduler(lambda rate, step: rate / 2)
    model.fit(3, data, data, 2, callbacks=[EventRecorder(), scheduler], initial_epoch=1)
    results = {name: np.float32(value) for name, value in model.eval(data).items()}
    return results | {"events": np.array(events), "logits": model.predict(batches[0][0]).asnumpy()}


@register_program
def run_composite_operators(ms):
    ops = ms.ops
    scale = ops.MultitypeFuncGraph("scale")
    scale.register("Number", "Tensor")(lambda factor, x: x * factor)
    scale.register("Tensor", "Tensor")(lambda factor, x: x + factor)
    xs = (ms.Tensor([1.0]), ms.Tensor([2.0]))
    results = [*ops.HyperMap()(ops.partial(scale, 3), xs), *ops.Map(scale)(xs, xs)]
    sizes = ops.constexpr(lambda n: (n, 2 * n))(2)
    return {"results": np.array([x.asnumpy() for x in results]), "sizes": np.array(sizes)}


@register_program
def iterate_dataset_pipelines(ms):
    ds = ms.dataset

    def make_dataset(count=7, **options):
        rows = [(np.array([i, -i], np.float32), np.int32(i)) for i in range(count)]
        return ds.GeneratorDataset(rows, ["x", "y"], shuffle=False, **options)

    pipelines = [
        make_dataset().batch(3),
        make_dataset().batch(3, True).repeat(2),
        make_dataset().repeat(2).batch(4),
        make_dataset(num_shards=3, shard_id=2),
        make_dataset(num_samples=2).concat(make_dataset().skip(5)),
        make_dataset().filter(lambda y: y % 2, "y").take(2),
        make_dataset(2).map(lambda y: (y, -y), "y", ["a", "b"]),
        make_dataset(2).map(lambda x: x * 2, "x", "z").rename("y", "w").project(["w", "z"]),
        make_dataset(3).map([ds.transforms.OneHot(3), ds.transforms.TypeCast(ms.float16)], "y"),
        make_dataset(2).map(ds.transforms.OneHot(2, 0.1), "y"),
        make_dataset(4).batch(
            2, per_batch_map=lambda y, info: ([-v for v in y],), input_columns=["y"]
        ),
        make_dataset(2).zip(ds.NumpySlicesDataset({"s": [5, 6, 7]}, shuffle=False)),
        ds.GeneratorDataset(lambda: ((i,) for i in range(3)), "n"),
        ds.NumpySlicesDataset([[1, 2], [3, 4]], sampler=ds.SequentialSampler(1)),
    ]

    def format_pipeline(pipeline):
        rows = pipeline.create_dict_iterator(num_epochs=1, output_numpy=True)
        formatted_rows = [
            {k: (v.dtype.name, v.round(4).tolist()) for k, v in row.items()} for row in rows
        ]
        return np.array(
            f"{pipeline.get_dataset_size()} {pipeline.output_shapes()} {formatted_rows}"
        )

    return {str(i): format_pipeline(pipeline) for i, pipeline in enumerate(pipelines)}


def _compute_cube(x):
    return x**3


@register_program
def call_custom_operator(ms):
    cube = ms.ops.Custom(_compute_cube, lambda shape: shape, lambda dtype: dtype, "pyfunc")
    return {"output": cube(ms.Tensor([1.5, -2.0])).asnumpy()}
