"""Optimizers with PyTorch's formulas. `experimental.optim.lr_scheduler` applies to them."""

from jaxms.mint.optim._optimizers import SGD, Adam, AdamW, FusedAdamW
