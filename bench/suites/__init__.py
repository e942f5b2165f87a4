"""Each file here is a suite: its docstring's first line is its title, and `CASES` lists its cases (see case.py).

Importing a suite must be cheap, so a case makes its operands in `prepare`, which runs only if the case is chosen.
"""

import pkgutil

FIRST = ("language_model", "quantized", "batches", "training", "products", "attention", "operations")


def names() -> list[str]:
    """In the order of the report."""
    found = [module.name for module in pkgutil.iter_modules(__path__)]
    return [name for name in FIRST if name in found] + [name for name in found if name not in FIRST]
