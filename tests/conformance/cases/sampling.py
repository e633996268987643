"""Further random operators: shapes, dtypes and results that do not depend on the generator.

tests/ops/test_mathematics.py tests the distributions.
"""

from tests.conformance.case import Positive, make_expression_cases

CASES = make_expression_cases("x", [
    "(ops.bernoulli(x, 1.0), ops.Bernoulli()(x, Tensor([0.0])), ops.bernoulli(x.int(), 0.0))",
    "[0 * y for y in (ops.random_gamma(Tensor([2]), x), ops.RandomGamma()(Tensor([1, 2]), x[0]))]",
    "[0 * y for y in (ops.random_poisson(Tensor([2]), x), ops.RandomPoisson()(Tensor([1]), x))]",
    "[0 * y for y in (ops.laplace((2, 3), x, x), ops.standard_laplace((2,)), ops.StandardLaplace()((3,)))]",
    "[0 * y for y in (ops.rand_like(x), ops.randn_like(x), ops.randn_like(x, dtype=ms.float64))]",
    "[0 * y for y in (x.cauchy(), ops.Cauchy([2])(), x.log_normal(), ops.LogNormalReverse()(x))]",
    "(ops.randint(3, 4, (2,)), ops.randint_like(x.int(), -2, -1))",
    "[y.sort()[0] for y in (ops.randperm(4), ops.RandpermV2(dtype=ms.int32)(3))]",
    "[y.sort(0)[0] for y in (ops.shuffle(x), ops.RandomShuffle()(x))]",
    "(ops.Multinomial()(Tensor([[0.0, 2.0]]), 3), Tensor([0.0, 2.0]).multinomial(2))",
    "(ops.multinomial_with_replacement(Tensor([[0.0, 2.0]]), 1, 2, 3, True), ops.MultinomialWithReplacement(1)(Tensor([[0.0, 2.0]]), Tensor(1), Tensor(2)))",
    "(lambda z: (ops.random_categorical(z, 2), z.random_categorical(1, 3, ms.int32), ops.RandomCategorical()(z, 2, 1)))(Tensor([[-99.0, 9.0]]))",
    "ops.choice_with_mask(Tensor([[False, True]]), 1)",
    "(ops.uniform_candidate_sampler(Tensor([[1], [2]]), 1, 3, False, 4)[1:], ops.UniformCandidateSampler(1, 4, True, 4)(Tensor([[1]]))[0].sort()[0])",
    "(ops.log_uniform_candidate_sampler(Tensor([[1], [2]]), 1, 3, False)[1], ops.LogUniformCandidateSampler()(Tensor([[1]]))[0].sort()[0])",
], Positive(2, 3), grad=False)  # fmt: skip
