"""Mutable slots, and the frames that overlay them during a transform."""

from jaxms.core.state.frames import (
    ALL_SLOTS,
    CapturedWriteError,
    Frame,
    Slot,
    active_frame,
    commit_writes,
    commit_writes_if,
    creation_counter,
    defer_call,
    donation_lock,
    enable_x64,
    exit_trace,
    get_call_records,
    has_same_type,
    is_eager,
    make_permanent,
    revision,
)
