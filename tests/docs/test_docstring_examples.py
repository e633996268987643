"""jaxms's own public API has docstrings with examples, and the examples print what they show."""

import doctest
import inspect
import re

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxms
from jaxms import functional, optim, parallel

# The names that an example can use without an import.
EXAMPLE_GLOBALS = {
    "F": functional,
    "jax": jax,
    "jnp": jnp,
    "ms": jaxms,
    "np": np,
    "optax": optax,
    "optim": optim,
    "parallel": parallel,
}
PUBLIC_CALLABLES = {
    f"{module.__name__}.{name}": value
    for module in (functional, optim, parallel)
    for name, value in vars(module).items()
    if callable(value) and not name.startswith("_")
}


TRANSFORMS = "describe_sharding grad jit jvp random_scope shard value_and_grad vjp vmap"
PUBLIC_CALLABLES |= {f"jaxms.{name}": getattr(jaxms, name) for name in TRANSFORMS.split()}


def get_docstring(name):
    return inspect.cleandoc(PUBLIC_CALLABLES[name].__doc__ or "")


def parse_examples(name):
    return doctest.DocTestParser().get_doctest(get_docstring(name), EXAMPLE_GLOBALS, name, None, 0)


def test_every_public_callable_has_an_example_with_output():
    def has_example(name):
        examples = parse_examples(name).examples
        is_used = any(name.rpartition(".")[2] in example.source for example in examples)
        return is_used and any(example.want for example in examples)

    assert [name for name in PUBLIC_CALLABLES if not has_example(name)] == []


def test_args_sections_list_the_parameters_in_order():
    documented, expected = {}, {}
    for name, value in PUBLIC_CALLABLES.items():
        if section := re.search(r"^Args:\n((?: .*\n)+)", get_docstring(name), re.MULTILINE):
            documented[name] = re.findall(r"^    \**(\w+):", section[1], re.MULTILINE)
            expected[name] = list(inspect.signature(value).parameters)
    assert documented == expected


@pytest.mark.parametrize("name", PUBLIC_CALLABLES)
@pytest.mark.sampled(4)
def test_example_prints_its_documented_output(name):
    report = []
    with np.printoptions(precision=4, suppress=True):
        results = doctest.DocTestRunner(verbose=False).run(parse_examples(name), out=report.append)
    assert not results.failed, "".join(report)
