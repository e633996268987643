"""Model: the training, evaluation and prediction loops."""

import contextlib
import sys
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from jaxms import nn
from jaxms.core.compiler import jit
from jaxms.core.runtime import context as runtime_context
from jaxms.core.state import trees
from jaxms.core.tensor import Tensor, boundary
from jaxms.parallel import config as parallel_config
from jaxms.parallel import processes
from jaxms.train import amp
from jaxms.train._async_loss_check import AsyncLossCheck
from jaxms.train._batches import BatchSource, EpochReader, count_batches, iter_epoch
from jaxms.train._metrics import Loss, Metric, MetricValue, get_metrics
from jaxms.train.callbacks import Callback, ProgressBar, RunContext, _InternalCallbackParam
from jaxms.train.checkpoints import _position
from jaxms.typing import PyTree
from jaxms.validation import ArgumentValidator

Metrics: TypeAlias = str | Collection[str] | Mapping[str, Metric]
Callbacks: TypeAlias = Callback | Sequence[Callback | None] | None

_AMP_OPTIONS = ("loss_scale_manager", "keep_batchnorm_fp32", "cast_model_type", "boost_config_dict")
_call_compiled = jit.compile_function(
    lambda cell, *inputs: cell(*inputs), jit.should_trace_steps, method="construct"
)


def _normalize_callbacks(callbacks: Callbacks) -> list[Callback]:
    validator = ArgumentValidator("Model")
    items: Any = callbacks if isinstance(callbacks, list | tuple) else [callbacks]
    return [
        validator.check_type("callbacks", item, Callback, "Callbacks")
        for item in items
        if item is not None
    ]


@contextlib.contextmanager
def _enter_callbacks(callbacks: list[Callback]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for callback in callbacks:
            stack.enter_context(callback)
        yield


def _dispatch_event(callbacks: list[Callback], event: str, context: RunContext) -> None:
    for callback in callbacks:
        getattr(callback, event)(context)


def _overrides_eval_event(callback: Callback) -> bool:
    """Return whether `fit` sends it evaluation events; unprefixed methods get training's only."""
    events = (name for name in vars(Callback) if name.startswith("on_eval"))
    return any(
        event in vars(callback) or getattr(type(callback), event) is not getattr(Callback, event)
        for event in events
    )


def _is_interactive() -> bool:
    has_display = sys.stderr.isatty() or "ipykernel" in sys.modules
    return processes.get_process_index() == 0 and has_display


class Model:
    """Trains, evaluates and predicts with a network, compiled unless the mode is PYNATIVE_MODE.

    A dataset is one of `jaxms.dataset`, or any iterable of batches that has a length.

    Args:
        network: Without `loss_fn` it returns the loss; without `optimizer` too, it is the step.
        metrics: A set of names, or a dict of Metrics.
        eval_network: By default it returns (loss, output, label).
        eval_indexes: The indices of those three among the outputs of `eval_network`.
        amp_level: See `amp`.
        amp_options: `loss_scale_manager` and `keep_batchnorm_fp32`, for `amp.build_train_network`.
    """

    def __init__(
        self,
        network: nn.Cell,
        loss_fn: Callable[..., Tensor] | None = None,
        optimizer: nn.Optimizer | None = None,
        metrics: Metrics | None = None,
        eval_network: nn.Cell | None = None,
        eval_indexes: list[int] | None = None,
        amp_level: str = "O0",
        boost_level: str = "O0",
        **amp_options: Any,
    ) -> None:
        validator = ArgumentValidator(self)
        validator.check_type("network", network, nn.Cell, "a Cell")
        if isinstance(loss_fn, type):
            raise validator.make_error(TypeError, "loss_fn", "an instance, not a class", loss_fn)
        for name in amp_options:
            validator.check_choice("kwargs", name, _AMP_OPTIONS)
        # These options apply only at the other boost levels, which are unsupported.
        amp_options.pop("boost_config_dict", None)
        validator.check_supported("boost_level", boost_level, "O0")
        if optimizer is None and amp_level != "O0":
            expected = "'O0' without an 'optimizer' (use amp.auto_mixed_precision on the network)"
            raise validator.make_error(ValueError, "amp_level", expected, amp_level)
        self._network, self._loss_fn, self._optimizer = network, loss_fn, optimizer
        self._loss_scale_manager = amp_options.get("loss_scale_manager")
        if optimizer is not None:
            self._train_network: nn.Cell = amp.build_train_network(
                network, optimizer, loss_fn, amp_level, boost_level, **amp_options
            )
        elif self._loss_scale_manager is not None:
            expected = "given with a 'loss_scale_manager'"
            raise validator.make_error(ValueError, "optimizer", expected, None)
        else:
            self._train_network = network if loss_fn is None else nn.WithLossCell(network, loss_fn)
        self._metric_fns = get_metrics(metrics)
        if eval_network is None and loss_fn is not None:
            eval_network = nn.WithEvalCell(network, loss_fn, amp_level in ("O2", "O3", "auto"))
            eval_indexes = [0, 1, 2]
        elif eval_network is None and metrics:
            expected = "used with 'loss_fn' or 'eval_network'"
            raise validator.make_error(ValueError, "metrics", expected, metrics)
        self._eval_network, self._eval_indexes = eval_network, eval_indexes

    @property
    def train_network(self) -> nn.Cell:
        return self._train_network

    @property
    def eval_network(self) -> nn.Cell | None:
        return self._eval_network

    @property
    def predict_network(self) -> nn.Cell:
        return self._network

    def build(
        self,
        train_dataset: BatchSource | None = None,
        valid_dataset: BatchSource | None = None,
        sink_size: int = -1,
        epoch: int = 1,
        sink_mode: bool = True,
    ) -> None:
        """A hint: a step is compiled at its first call."""

    def train(
        self,
        epoch: int,
        train_dataset: BatchSource,
        callbacks: Callbacks = None,
        dataset_sink_mode: bool = False,
        sink_size: int = -1,
        initial_epoch: int = 0,
    ) -> None:
        """Train from `initial_epoch` up to `epoch`. A non-finite loss raises FloatingPointError.

        With `dataset_sink_mode`, an epoch has `sink_size` steps if that is given, and in GRAPH_MODE
        callbacks get one step event for each epoch. As in MindSpore, the sink mode is off if the
        `device_target` is "CPU". After loading a checkpoint that was saved during the epoch that
        follows `initial_epoch`, training continues with the next batch of that epoch.
        """
        self.fit(
            epoch,
            train_dataset,
            callbacks=callbacks,
            dataset_sink_mode=dataset_sink_mode,
            sink_size=sink_size,
            initial_epoch=initial_epoch,
        )

    def fit(
        self,
        epoch: int,
        train_dataset: BatchSource,
        valid_dataset: BatchSource | None = None,
        valid_frequency: int | list[int] = 1,
        callbacks: Callbacks = None,
        dataset_sink_mode: bool = False,
        valid_dataset_sink_mode: bool = False,
        sink_size: int = -1,
        initial_epoch: int = 0,
    ) -> None:
        """Train, and evaluate every `valid_frequency` epochs or after the epochs that it lists.

        `valid_dataset_sink_mode` is a hint.
        """
        validator = ArgumentValidator(self)
        validator.check_int("initial_epoch", initial_epoch, 0)
        validator.check_int("epoch", epoch, initial_epoch + 1)
        if sink_size != -1:
            validator.check_int("sink_size", sink_size, 1)
        if valid_dataset is not None:
            self._require_eval_network()
        if isinstance(valid_frequency, list):
            eval_epochs: Sequence[int] = valid_frequency
        else:
            validator.check_int("valid_frequency", valid_frequency, 1)
            eval_epochs = range(0, epoch + 1, valid_frequency)
        has_sink_size = (
            validator.check_bool("dataset_sink_mode", dataset_sink_mode) and sink_size > 0
        )
        batch_count = sink_size if has_sink_size else count_batches(train_dataset)
        uses_sink = dataset_sink_mode and runtime_context.get_context("device_target") != "CPU"
        reader = EpochReader(train_dataset, sink_size if uses_sink and has_sink_size else None)
        callbacks = _normalize_callbacks(callbacks)
        if _is_interactive() and not any(isinstance(item, ProgressBar) for item in callbacks):
            callbacks.append(ProgressBar())
        progress_bars = [item for item in callbacks if isinstance(item, ProgressBar)]
        step_callbacks = [item for item in callbacks if not isinstance(item, ProgressBar)]
        reports_overflow = isinstance(self._train_network, nn.TrainOneStepWithLossScaleCell)
        loss_check = AsyncLossCheck(reports_overflow, self._loss_scale_manager, progress_bars)

        run = self._make_run_state("train", batch_count, uses_sink)
        run.update(epoch_num=epoch - initial_epoch, cur_epoch_num=initial_epoch)
        run.update(list_callback=callbacks, train_dataset_element=None, sink_size=batch_count)
        run.update(train_dataset=train_dataset, valid_dataset=valid_dataset)
        context = RunContext(run)
        with _enter_callbacks(callbacks):
            _dispatch_event(callbacks, "on_train_begin", context)  # which may load a checkpoint
            loaded_position = _position.pop_loaded_position(self._train_network)
            run.resumed_step_count = reader.seek(initial_epoch, loaded_position)
            run.cur_step_num += run.resumed_step_count
            for epoch_number in range(initial_epoch + 1, epoch + 1):
                if context.get_stop_requested():
                    break
                run.cur_epoch_num = epoch_number  # A callback may add an offset to it.
                run.metrics = run.eval_results = None
                _dispatch_event(callbacks, "on_train_epoch_begin", context)
                self._train_epoch(reader, step_callbacks, loss_check, context)
                if valid_dataset is not None and run.cur_epoch_num in eval_epochs:
                    eval_callbacks = list(filter(_overrides_eval_event, callbacks))
                    eval_run = self._evaluate(valid_dataset, eval_callbacks, run.cur_epoch_num)
                    run.metrics, run.eval_results = eval_run.metrics, eval_run.eval_results
                _dispatch_event(callbacks, "on_train_epoch_end", context)
            _dispatch_event(callbacks, "on_train_end", context)

    def _make_run_state(
        self, mode: str, batch_count: int, dataset_sink_mode: bool
    ) -> _InternalCallbackParam:
        return _InternalCallbackParam(
            mode=mode,
            batch_num=batch_count,
            cur_step_num=0,
            dataset_sink_mode=dataset_sink_mode,
            device_number=processes.get_process_count(),
            parallel_mode=parallel_config.active_config.parallel_mode,
            network=self._network,
            train_network=self._train_network,
            eval_network=self._eval_network,
            loss_fn=self._loss_fn,
            optimizer=self._optimizer or getattr(self._train_network, "optimizer", None),
            net_outputs=None,
            loss_scale_mananger=self._loss_scale_manager,  # MindSpore's spelling
        )

    def _train_epoch(
        self,
        reader: EpochReader,
        callbacks: list[Callback],
        loss_check: AsyncLossCheck,
        context: RunContext,
    ) -> None:
        run, train_step = context.original_args(), self._train_network.set_train()
        is_graph_mode = runtime_context.get_context("mode") == runtime_context.GRAPH_MODE
        is_one_event = run.dataset_sink_mode and is_graph_mode
        per_step, per_epoch = ([], callbacks) if is_one_event else (callbacks, [])
        optimizers = _position.find_optimizers(train_step)
        _dispatch_event(per_epoch, "on_train_step_begin", context)
        run.data_fetch_seconds, fetch_start = 0.0, time.perf_counter()
        for batch in reader.iter_next_epoch():
            run.data_fetch_seconds += time.perf_counter() - fetch_start
            run.cur_step_num += 1
            run.train_dataset_element = batch
            _dispatch_event(per_step, "on_train_step_begin", context)
            # A callback may have evaluated since the last step.
            if not self._network.training:
                train_step.set_train()
            run.net_outputs = _call_compiled(train_step, *batch)
            _position.set_current_position(optimizers, reader.position)
            loss_check.submit_outputs(run.net_outputs, run.cur_epoch_num, run.cur_step_num)
            if per_step:
                loss_check.check_pending()
                _dispatch_event(per_step, "on_train_step_end", context)
            if context.get_stop_requested():
                break
            fetch_start = time.perf_counter()
        loss_check.check_pending()
        _dispatch_event(per_epoch, "on_train_step_end", context)

    def _require_eval_network(self) -> nn.Cell:
        if self._eval_network is None:
            raise ValueError("For 'Model', evaluation requires 'loss_fn' or 'eval_network'.")
        return self._eval_network

    def eval(
        self,
        valid_dataset: BatchSource,
        callbacks: Callbacks = None,
        dataset_sink_mode: bool = False,
    ) -> dict[str, MetricValue]:
        """Return the metrics over `valid_dataset`, by name. `dataset_sink_mode` is a hint."""
        if not self._metric_fns:
            raise ValueError("For 'Model', 'eval' requires the constructor argument 'metrics'.")
        callbacks = _normalize_callbacks(callbacks)
        with _enter_callbacks(callbacks):
            return self._evaluate(valid_dataset, callbacks, 1).metrics

    def _evaluate(
        self, dataset: BatchSource, callbacks: list[Callback], epoch: int
    ) -> _InternalCallbackParam:
        run = self._make_run_state("eval", count_batches(dataset), False)
        run.valid_dataset, run.cur_epoch_num = dataset, epoch
        context, network = RunContext(run), self._require_eval_network().set_train(False)
        metrics = self._metric_fns | ({"eval_loss": Loss()} if self._eval_indexes else {})
        for metric in metrics.values():
            metric.clear()
        _dispatch_event(callbacks, "on_eval_begin", context)
        _dispatch_event(callbacks, "on_eval_epoch_begin", context)
        for batch in iter_epoch(dataset):
            run.cur_step_num += 1
            run.eval_dataset_element = batch
            _dispatch_event(callbacks, "on_eval_step_begin", context)
            run.net_outputs = _call_compiled(network, *batch)
            _dispatch_event(callbacks, "on_eval_step_end", context)
            for metric in metrics.values():
                metric.update(*self._select_metric_inputs(metric, run.net_outputs))
            if context.get_stop_requested():
                break
        run.eval_results = {name: metric.eval() for name, metric in metrics.items()}
        run.metrics = {name: run.eval_results[name] for name in self._metric_fns}
        _dispatch_event(callbacks, "on_eval_epoch_end", context)
        _dispatch_event(callbacks, "on_eval_end", context)
        return run

    def _select_metric_inputs(self, metric: Metric, outputs: PyTree) -> Sequence[Tensor]:
        outputs = outputs if isinstance(outputs, tuple | list) else (outputs,)
        if self._eval_indexes is None:
            return outputs
        indices = self._eval_indexes[:1] if isinstance(metric, Loss) else self._eval_indexes[1:]
        return [outputs[index] for index in indices]

    def predict(
        self,
        *predict_data: PyTree,
        backend: str | None = None,
        config: Mapping[str, object] | None = None,
    ) -> PyTree:
        """Return the network's output in inference mode.

        `backend` and `config` select MindSpore Lite, and must be None.
        """
        validator = ArgumentValidator(self)
        validator.check_supported("backend", backend, None)
        validator.check_supported("config", config, None)
        inputs = trees.map_leaves(boundary.wrap_if_array, predict_data)
        return _call_compiled(self._network.set_train(False), *inputs)
