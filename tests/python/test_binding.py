"""A new C operation reaches Python with no edit there, and a mistake in a header or a shim is named."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from wick._checkout import library_folder

ROOT = Path(__file__).resolve().parents[2]
DECLARATION = """
typedef enum { WK_TWIRL_LEFT = 0, WK_TWIRL_FAR_RIGHT = 1 } wk_twirl_way;
/** Twirls the input.
 * Defaults: turns=2, way='far_right' */
WK_API wk_tensor *wk_twirl(const wk_tensor *input, int64_t turns, wk_twirl_way way);
"""


@pytest.fixture
def checkout(tmp_path):
    for folder in ("include", "python"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    return tmp_path


def run(checkout, source):
    environment = {**os.environ, "PYTHONPATH": str(checkout / "python"), "WICK_BUILD": str(library_folder().resolve())}
    command = [sys.executable, "-c", f"import inspect, wick\n{source}"]
    done = subprocess.run(command, env=environment, cwd=checkout, capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


def declare(checkout, header, declaration):
    with (checkout / "include" / "wick" / header).open("a") as file:
        file.write(declaration)


def test_a_new_declaration_appears_even_before_its_definition(checkout):
    assert run(checkout, "print(hasattr(wick, 'twirl'))") == "False\n"
    declare(checkout, "shape.h", DECLARATION)
    output = run(checkout, "print(inspect.signature(wick.twirl), wick.twirl.__doc__); wick.ones(1).twirl()")
    assert "(input: 'Tensor', turns: 'int' = 2, way: 'str' = 'far_right') -> 'Tensor' Twirls the input." in output
    assert "wk_twirl is not in" in output


def test_a_shim_replaces_and_moves_a_function(checkout):
    declare(checkout, "activation.h", DECLARATION)
    places = "print(hasattr(wick.nn.functional, 'twirl'), hasattr(wick.linalg, 'spin') and wick.linalg.spin())"
    assert run(checkout, places) == "True False\n"
    (checkout / "python/wick/_ops_new.py").write_text("PLACES = {'twirl': 'linalg.spin'}\ndef twirl(): return 'mine'\n")
    assert run(checkout, places) == "False mine\n"


def test_mistakes_are_named(checkout):
    shim = checkout / "python/wick/_ops_new.py"
    shim.write_text("def stray(): pass\n")
    assert "_ops_new.py: stray has no C function" in run(checkout, "")
    shim.unlink()
    declare(checkout, "shape.h", DECLARATION.replace("turns=2", "rounds=2"))
    assert "wk_twirl has defaults for what it does not take: rounds" in run(checkout, "")
