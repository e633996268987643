"""One module for each family of cases, which it lists in `CASES`.

After changing a family, record MindSpore's results again with `tests.conformance.record`.
"""

import importlib
import pkgutil

FAMILIES = {
    module.name: importlib.import_module(f"{__name__}.{module.name}").CASES
    for module in pkgutil.iter_modules(__path__)
}
