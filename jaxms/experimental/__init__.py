"""MindSpore's experimental APIs. `optim` has optimizers and schedulers in PyTorch's style."""
