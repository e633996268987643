"""Optimizers with PyTorch's hyperparameters and `param_groups`, and their `lr_scheduler`s."""

from jaxms.experimental.optim import lr_scheduler
from jaxms.experimental.optim._adam import Adam, Adamax, AdamW, NAdam, RAdam
from jaxms.experimental.optim._base import Optimizer
from jaxms.experimental.optim._descent import ASGD, SGD, Adadelta, Adagrad, RMSprop, Rprop
