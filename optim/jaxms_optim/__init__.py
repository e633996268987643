"""Optax transformations: MindSpore's first-order optimizers, and the second-order THOR.

The examples print arrays to four decimal digits, and assume these imports:

    import jax
    import jax.numpy as jnp
    import optax
    from jaxms import optim
"""

from jaxms_optim._refresh import Refresh
from jaxms_optim.adaptive import adam, adam_weight_decay, ftrl, lamb, rmsprop
from jaxms_optim.first_order import momentum, sgd
from jaxms_optim.second_order import scale_by_thor, thor
from jaxms_optim.train_state import apply_gradients
from jaxms_optim.treatments import thor_treatments
