"""The public names are PyTorch's, in PyTorch's places, and type checkers see their signatures."""

import importlib
import inspect
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import wick
from wick._generated import functional, init, linalg, top
from wick._generated.methods import METHODS

from tests.conformance.operations import FAMILIES

OUR_OWN = {"block_bytes", "from_block_bytes", "rotary_embedding", "swiglu"}
PLACES = {
    "wick": (top.__all__, torch),
    "functional": (functional.__all__, torch.nn.functional),
    "init": (init.__all__, torch.nn.init),
    "linalg": (linalg.__all__, torch.linalg),
    "Tensor": (METHODS, torch.Tensor),
}


@pytest.mark.parametrize(("names", "theirs"), PLACES.values(), ids=PLACES)
def test_every_name_is_pytorchs(names, theirs):
    assert {name for name in names if not hasattr(theirs, name)} - OUR_OWN == set()


# What users need beyond PyTorch's names, by module.
ADDED = {
    "": {"LanguageModel", "Token", "WickWarning", "live_handles", "strict", "block_bytes", "from_block_bytes"}
    | {
        f"{kind}Error"
        for kind in ("", "Argument", "ArgumentType", "Autograd", "DType", "Device", "OutOfRange", "Shape")
    }
    | {"q8_0", "q4_0", "q4_1", "q5_0", "q5_1", "q4_k", "q5_k", "q6_k"},
    ".autograd": {"FunctionCtx"},
    ".nn.functional": {"rotary_embedding", "swiglu"},
    ".optim.lr_scheduler": {"Schedule"},
}
MODULES = [
    "",
    *(module.name[4:] for module in pkgutil.walk_packages(wick.__path__, "wick.") if "._" not in module.name),
]


@pytest.mark.parametrize("path", MODULES)
def test_nothing_else_is_public(path):
    ours, theirs = (importlib.import_module(package + path) for package in ("wick", "torch"))
    public = getattr(ours, "__all__", [name for name in vars(ours) if not name.startswith("_")])
    assert {name for name in public if not hasattr(theirs, name)} == ADDED.get(path, set())


def test_an_operation_is_a_method_if_it_is_one_in_pytorch():
    names = [name for family in FAMILIES.values() for name in family]
    assert [name for name in names if hasattr(torch.Tensor, name) and not hasattr(wick.Tensor, name)] == []


# PyTorch's other functions are written in C++, and have no signature to read.
READABLE = [name for name in functional.__all__ if inspect.isfunction(getattr(torch.nn.functional, name, None))]
DEPRECATED = {"size_average", "reduce", "_stacklevel"}


@pytest.mark.parametrize("name", READABLE)
def test_functional_parameters_have_pytorchs_names_order_and_defaults(name):
    ours = inspect.signature(getattr(wick.nn.functional, name)).parameters
    theirs = inspect.signature(getattr(torch.nn.functional, name)).parameters
    if "args" in theirs:  # one that only dispatches
        theirs = inspect.signature(getattr(torch.nn.functional, f"_{name}")).parameters
    positional = [key for key, parameter in ours.items() if parameter.kind is not parameter.KEYWORD_ONLY]
    assert positional == [key for key in theirs if key not in DEPRECATED][: len(positional)]
    optional = [key for key, parameter in ours.items() if parameter.default is not parameter.empty]
    assert {key: ours[key].default for key in optional} == {key: theirs[key].default for key in optional}


def test_docstrings_come_from_the_headers():
    assert "diagonal of axes `dim1` and `dim2`" in wick.diagonal.__doc__
    assert str(inspect.signature(wick.ones(1).diagonal)).startswith("(offset: 'int' = 0, dim1: 'int' = 0")


def test_mypy_sees_real_signatures(tmp_path):
    (tmp_path / "user.py").write_text("""import wick
import wick.nn.functional as F
x = wick.zeros(2, 3, dtype=wick.float32)
reveal_type(F.relu(2 * x + 1).sum(dim=0).t())
reveal_type(x.sort().indices)
reveal_type(x.size(0))
x.transpose("0", 1)
wick.exp(x, nonsense=1)
""")
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", str(tmp_path / "user.py")]
    done = subprocess.run(command, cwd=Path(wick.__file__).parents[1], capture_output=True, text=True, check=False)
    lines = [
        line.partition("user.py:")[2]
        for line in done.stdout.splitlines()
        if "user.py:" in line and "defined in" not in line
    ]
    expected = ["4: note: Revealed", "5: note: Revealed", "6: note: Revealed", "7: error: Arg", "8: error: Unexpected"]
    assert len(lines) == len(expected), done.stdout
    assert [line[: len(start)] for line, start in zip(lines, expected, strict=True)] == expected
    assert lines[0].endswith('Tensor"') and lines[1].endswith('Tensor"') and lines[2].endswith('int"')
