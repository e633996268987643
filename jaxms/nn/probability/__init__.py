"""Probability distributions, and the bijectors that transform them."""

from jaxms.nn.probability import bijector, distribution
