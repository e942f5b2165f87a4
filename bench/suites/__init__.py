"""Each file here is a suite: its docstring's first line is its title, and `CASES` lists its cases (see case.py).

Importing a suite must be cheap, so a case makes its operands in `prepare`, which runs only if the case is chosen.
"""
