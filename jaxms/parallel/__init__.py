"""Meshes, strategies and ranks, on plain arrays.

`AXIS` is the name of the mapped axis over the ranks, as bound by `data_parallel`.

The examples print arrays to four decimal digits, and assume these imports:

    import jax.numpy as jnp
    import optax
    import jaxms as ms
    from jaxms import parallel
"""

from jaxms.parallel._pmap import data_parallel
from jaxms.parallel.config import ParallelMode
from jaxms.parallel.ranks import AXIS
from jaxms.parallel.strategies import Layout
