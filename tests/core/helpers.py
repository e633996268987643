"""Helpers for the tests of execution."""

import contextlib

import jax


@contextlib.contextmanager
def count_compilations():
    """Yield a list that gets the name of each program that JAX lowers in the block."""
    names = []

    def record_event(event, duration, fun_name=None, **_):
        if event == "/jax/core/compile/jaxpr_to_mlir_module_duration":
            names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(record_event)
    try:
        yield names
    finally:
        jax.monitoring.unregister_event_duration_listener(record_event)
