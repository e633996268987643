"""MindSpore's device interface (`runtime`, `hal` and `device_context`), on JAX's devices.

JAX orders the work on a device itself, so all Streams are one queue.
"""

import contextlib
import gc
import time
from typing import Any

import jax

from jaxms.core.runtime import context
from jaxms.core.state import frames
from jaxms.core.tape import get_tape
from jaxms.validation import ArgumentValidator


def synchronize() -> None:
    """Wait until all operations that this thread has called are complete."""
    get_tape().flush()
    jax.block_until_ready([array for array in jax.live_arrays() if not array.is_deleted()])
    jax.effects_barrier()
    for hook in frames.host_read_hooks:  # raises the errors of asynchronous checks
        hook()


class Event:
    """A point in the device's queue. With `enable_timing`, recording waits for the device."""

    def __init__(self, enable_timing: bool = False, blocking: bool = False) -> None:
        self._is_timed = ArgumentValidator(self).check_bool("enable_timing", enable_timing)
        self._time: float | None = None

    def record(self, stream: "Stream | None" = None) -> None:
        if self._is_timed:
            synchronize()
            self._time = time.perf_counter()

    def wait(self, stream: "Stream | None" = None) -> None:
        """Does nothing: later work already follows the event."""

    def synchronize(self) -> None:
        synchronize()

    def query(self) -> bool:
        """Wait for the device, and return True."""
        synchronize()
        return True

    def elapsed_time(self, end_event: "Event") -> float:
        """Return the milliseconds from this event to `end_event`."""
        if self._time is None or end_event._time is None:
            raise RuntimeError("'elapsed_time' needs two recorded Events with enable_timing=True.")
        return (end_event._time - self._time) * 1000


class Stream:
    """A name for the device's one queue. The arguments are hints."""

    def __init__(self, priority: int = 0, **kwargs: object) -> None:
        self.priority = priority

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        """Does nothing: later work already follows `event`."""

    def wait_stream(self, stream: "Stream") -> None:
        """Does nothing: later work already follows that of `stream`."""

    def synchronize(self) -> None:
        synchronize()

    def query(self) -> bool:
        """Wait for the device, and return True."""
        return Event().query()


_default_stream = _current_stream = Stream()


def default_stream() -> Stream:
    return _default_stream


def communication_stream() -> Stream:
    return _default_stream


def current_stream() -> Stream:
    return _current_stream


def set_cur_stream(stream: Stream) -> None:
    """Set the result of `current_stream`."""
    global _current_stream
    _current_stream = ArgumentValidator("set_cur_stream").check_type(
        "stream", stream, Stream, "a Stream"
    )


class StreamCtx(contextlib.AbstractContextManager[None]):
    """Makes `ctx_stream` the current Stream in a `with` block."""

    def __init__(self, ctx_stream: Stream) -> None:
        self.stream = ArgumentValidator(self).check_type(
            "ctx_stream", ctx_stream, Stream, "a Stream"
        )

    def __enter__(self) -> None:
        self._previous_stream = current_stream()
        set_cur_stream(self.stream)

    def __exit__(self, *_: object) -> None:
        set_cur_stream(self._previous_stream)


def _get_devices(device_target: str | None) -> list[Any]:
    """Return this process's devices of a platform, by default the one in use."""
    if device_target is None:
        return jax.local_devices()
    target = ArgumentValidator("hal").check_choice(
        "device_target", device_target, context.DEVICE_TARGETS
    )
    is_present = target.lower() in ("cpu", jax.default_backend())
    return jax.local_devices(backend=target.lower()) if is_present else []


def device_count(device_target: str | None = None) -> int:
    """Return the number of this process's devices."""
    return len(_get_devices(device_target))


def is_available(device_target: str) -> bool:
    return bool(_get_devices(device_target))


def is_initialized(device_target: str) -> bool:
    return is_available(device_target)


def get_device_properties(device_id: int, device_target: str | None = None) -> Any:
    """Return the `jax.Device`."""
    devices = _get_devices(device_target)
    if not 0 <= device_id < len(devices):
        expected = f"in [0, {len(devices)})"
        raise ArgumentValidator("hal").make_error(ValueError, "device_id", expected, device_id)
    return devices[device_id]


def get_device_name(device_id: int, device_target: str | None = None) -> str:
    device = get_device_properties(device_id, device_target)
    return "CPU" if device.platform == "cpu" else device.device_kind


def get_device_capability(
    device_id: int, device_target: str | None = None
) -> tuple[int, ...] | None:
    """Return a GPU's (major, minor) compute capability, or None for another device."""
    device = get_device_properties(device_id, device_target)
    return (
        tuple(map(int, device.compute_capability.split("."))) if device.platform == "gpu" else None
    )


def get_arch_list(device_target: str | None = None) -> list[str] | None:
    """Return the architectures of the GPUs, for which XLA compiles, or None without one."""
    devices = [device for device in _get_devices(device_target) if device.platform == "gpu"]
    return sorted({f"sm_{d.compute_capability.replace('.', '')}" for d in devices}) or None


def memory_stats(device_target: str | None = None) -> dict[str, int]:
    """Return the allocator's sizes in bytes, for the first device. On a CPU they are 0."""
    devices = _get_devices(device_target)
    stats = (devices[0].memory_stats() if devices else None) or {}
    allocated, reserved = stats.get("bytes_in_use", 0), stats.get("pool_bytes", 0)
    return {
        "total_allocated_memory": allocated,
        "total_reserved_memory": reserved,
        "total_idle_memory": max(reserved - allocated, 0),
        "max_allocated_memory": stats.get("peak_bytes_in_use", 0),
        "max_reserved_memory": stats.get("peak_pool_bytes", 0),
    }


def memory_summary(device_target: str | None = None) -> str:
    stats = memory_stats(device_target)
    return "\n".join(f"{name:24}{size:>18,} B" for name, size in stats.items())


def memory_allocated(device_target: str | None = None) -> int:
    return memory_stats(device_target)["total_allocated_memory"]


def memory_reserved(device_target: str | None = None) -> int:
    return memory_stats(device_target)["total_reserved_memory"]


def max_memory_allocated(device_target: str | None = None) -> int:
    """Return the peak since the process started."""
    return memory_stats(device_target)["max_allocated_memory"]


def max_memory_reserved(device_target: str | None = None) -> int:
    """Return the peak since the process started."""
    return memory_stats(device_target)["max_reserved_memory"]


def reset_peak_memory_stats(device_target: str | None = None) -> None:
    """Does nothing: XLA's allocator cannot reset its peaks."""


reset_max_memory_allocated = reset_max_memory_reserved = reset_peak_memory_stats


def empty_cache() -> None:
    """Free the arrays that only reference cycles keep. XLA's pool keeps the memory."""
    gc.collect()


def launch_blocking() -> None:
    """Run each operation when it is called, as `set_context(pynative_synchronize=True)` does."""
    context.set_context(pynative_synchronize=True)


def set_memory(
    init_size: str = "2GB",
    increase_size: str = "2GB",
    max_size: str = "1024GB",
    optimize_level: str = "O0",
    huge_page_reserve_size: str = "0GB",
) -> None:
    """Ignored: XLA's environment variables configure its allocator."""


def dispatch_threads_num(threads_num: int) -> None:
    """Ignored: XLA chooses its threads."""


def set_cpu_affinity(
    enable_affinity: bool,
    affinity_cpu_list: list[str] | None = None,
    module_to_cpu_dict: dict[str, list[int]] | None = None,
    bind_file: str | None = None,
) -> None:
    """Ignored: XLA chooses its threads."""


def set_kernel_launch_group(thread_num: int = 2, kernel_group_num: int = 8) -> None:
    """Ignored: XLA launches the kernels."""


def set_kernel_launch_capture(
    enable_capture_graph: bool, op_capture_skip: list[str] | None = None
) -> None:
    """Ignored: XLA launches the kernels."""


class DeviceCtx(contextlib.nullcontext[None]):
    """A hint: Tensors are created on JAX's default device, also those for "meta"."""

    def __init__(self, name: str, device_id: int | None = None) -> None:
        super().__init__()
