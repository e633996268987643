"""Compare jaxms with MindSpore 2.10's documented names.

python -m tests.conformance.documented_names [NAMESPACE ...]

It prints the share of each namespace, and the missing names of those that are given. The share
leaves out the names in `jaxms/compat/unsupported.py`. `*` marks a name that MindSpore documents
for Ascend only, which jaxms implements if its mathematics is independent of the device.
"""

import importlib
import inspect
import pathlib
import re
import sys

NAMES_PATH = pathlib.Path(__file__).with_suffix(".txt")
NAMESPACES = """
    mindspore Tensor Parameter nn.Cell ops nn mint mint.nn mint.nn.functional mint.linalg
    mint.special mint.optim mint.distributed numpy numpy.fft scipy.linalg scipy.optimize scipy.fft
    amp train experimental.optim experimental.optim.lr_scheduler communication
    communication.comm_func nn.probability.bijector nn.probability.distribution common.initializer
    hal runtime
""".split()  # noqa: SIM905


def resolve_namespace(package, namespace):
    """Return the module or class `namespace` of `package`, or None if it is absent."""
    path = package if namespace == "mindspore" else f"{package}.{namespace}"
    parent, _, name = path.rpartition(".")
    if name[0].isupper():
        return getattr(importlib.import_module(parent), name)
    try:
        return importlib.import_module(path)
    except ModuleNotFoundError:
        return None


def load_documented_names():
    """Return the recorded names by namespace, each with its `*` if it has one."""
    sections = re.findall(r"\[(.+)\]\n([^[]*)", NAMES_PATH.read_text("utf-8"))
    return {namespace: names.split() for namespace, names in sections}


def classify_names(namespace, names):
    """Return `names` as three lists: implemented, unsupported and missing."""
    import jaxms
    from jaxms.compat import unsupported

    owner = resolve_namespace("jaxms", namespace)
    owners = [owner]
    if inspect.isclass(owner):  # some properties are attributes of an instance
        arguments = () if owner is jaxms.nn.Cell else (jaxms.Tensor([0.0]),)
        owners.append(owner(*arguments))
    implemented, excluded, missing = [], [], []
    for marked_name in names:
        name = marked_name.rstrip("*")
        if unsupported.find_reason(namespace, name):
            excluded.append(marked_name)
        elif owner is not None and any(hasattr(candidate, name) for candidate in owners):
            implemented.append(marked_name)
        else:
            missing.append(marked_name)
    return implemented, excluded, missing


def main(selected_namespaces):
    for namespace, names in load_documented_names().items():
        if selected_namespaces and namespace not in selected_namespaces:
            continue
        implemented, excluded, missing = classify_names(namespace, names)
        total_count = len(implemented) + len(missing)
        share = len(implemented) / total_count if total_count else 1
        counts = f"{len(implemented)} of {total_count} ({share:.0%}), {len(excluded)} unsupported"
        print(f"{namespace}: {counts}")
        if selected_namespaces and missing:
            print("  missing:", *missing)


if __name__ == "__main__":
    main(sys.argv[1:])
