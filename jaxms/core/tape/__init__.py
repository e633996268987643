"""Deferred execution: Python runs on every call, and its operations are compiled together.

As in LazyTensor (Suhan et al., 2021), an operation appends an entry to the thread's tape and
returns a `Deferred` value of the right type. The entries run, as one program that is cached by
their structure, when the outermost Cell returns or when the host needs a value.
"""

from jaxms.core.tape.calls import record_call, record_function
from jaxms.core.tape.programs import Signature, Subprogram
from jaxms.core.tape.recording import Tape, get_tape
from jaxms.core.tape.values import Deferred, to_jax
