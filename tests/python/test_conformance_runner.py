"""The conformance runner notices each way in which an operation can be wrong."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import wick

from tests.conformance import report
from tests.conformance.differences import Difference
from tests.conformance.entries import entries_of
from tests.conformance.replay import CHECKS, Selection, Tally, replay

F = wick.nn.functional
exp, t, rand_like, randn_like, dropout = wick.exp, wick.t, wick.rand_like, wick.randn_like, F.dropout
topk, attend = wick.topk, F.scaled_dot_product_attention
ATTENTION = "F.scaled_dot_product_attention"
leaked = []


def run(operation, checks=CHECKS, differences=()):
    return replay(entries_of(operation)[0], Selection(("u8", "f32", "f64"), checks), list(differences))


def with_gradient(value, slope):
    """`value`, with the history of `slope`."""
    return value.detach() + (slope - slope.detach())


def dense_only(x):
    return exp(x) if x.is_contiguous() else exp(x + 1)


def spoiling_its_operand(x):
    result = exp(x)
    x.zero_()
    return result


def last_of_equals_first(x, k, dim=-1, *others):
    values, indices = topk(x.flip(dim), k, dim, *others)
    return values, (x.size(dim) - 1 if x.ndim else 0) - indices


WRONG = {
    "value": ("exp", lambda x: exp(x) * 1.0001, "values", "differs in"),
    "NaN": ("exp", lambda x: exp(x) * float("nan"), "values", "nan, not"),
    "dtype": ("exp", lambda x: exp(x).double(), "values", "is f64"),
    "shape": ("exp", lambda x: exp(x).unsqueeze(0), "values", "but PyTorch's is f32["),
    "last axis": ("exp", lambda x: exp(x).unsqueeze(-1) if x.ndim > 1 else exp(x), "meta", "f32[1, 0, 3, 1]"),
    "tie": ("topk", last_of_equals_first, "values", "result 1 differs"),
    "exception": ("exp", lambda x: x.view(7, 7, 7), "values", "raised ShapeError"),
    "operand": ("exp", spoiling_its_operand, "values", "afterwards, operand"),
    "layout": ("exp", dense_only, "strided", "differs in"),
    "meta shape": ("exp", lambda x: exp(x).unsqueeze(0), "meta", "on meta"),
    "meta read": ("exp", lambda x: exp(x) + 0 * x.sum().item(), "meta", "raised"),
    "no gradient": ("exp", lambda x: exp(x).detach(), "gradient", "requires no gradient"),
    "gradient": ("exp", lambda x: with_gradient(exp(x), x), "gradient", "gradient differs"),
    "second order": ("exp", lambda x: x * exp(x).detach(), "second-order", "gradient 0 differs"),
    "leak": ("exp", lambda x: leaked.append(exp(x)) or exp(x), "values", "leaked"),
    "copy": ("t", lambda x: t(x).clone(), "values", "is a copy, but PyTorch's is a view"),
    "no error": ("t", lambda x: x, "error", "PyTorch raises RuntimeError"),
    "accidental error": ("t", lambda x: x.nonsense, "error", "AttributeError"),
    "mean": ("rand_like", lambda x, **k: rand_like(x, **k) * 0.9, "values", "draws"),
    "spread": ("randn_like", lambda x, **k: randn_like(x, **k) * 1.3, "values", "draws"),
    "bell": ("randn_like", lambda x, **k: (rand_like(x, **k) - 0.5) * 12**0.5, "values", "distribution functions"),
    "rate": ("F.dropout", lambda x, p=0.5, training=True: dropout(x, p / 2, training), "values", "draws"),
    "no dropout": (ATTENTION, lambda *a, dropout_p=0.0, **k: attend(*a, **k), "values", "scatter"),
    "unscaled dropout": (ATTENTION, lambda *a, **k: attend(*a, **k) * (1 - k["dropout_p"]), "values", "draws"),
    "dropped gradient": ("F.dropout", lambda x, **k: with_gradient(dropout(x, **k), x), "gradient", "finite differ"),
}


@pytest.mark.parametrize(("operation", "wrong", "check", "words"), WRONG.values(), ids=WRONG)
def test_a_wrong_operation_fails_where_the_right_one_passes(monkeypatch, operation, wrong, check, words):
    right = run(operation, (check,))
    assert right.counts and not right.failures
    monkeypatch.setattr(F if operation.startswith("F.") else wick, operation.removeprefix("F."), wrong)
    messages = [failure.message for failure in run(operation, (check,)).failures]
    leaked.clear()
    assert any(words in message for message in messages), messages


def test_a_difference_turns_only_what_it_matches_into_skips(monkeypatch):
    monkeypatch.setattr(wick, "exp", lambda x: exp(x) * 1.0001)
    counts = run("exp", ("values",), [Difference("exp", "why", dtypes="f32", when=lambda s: s.input.numel())]).counts
    assert counts["f32", "skipped"] and counts["f64", "failed"] and not counts["f32", "failed"]
    others = [
        Difference("exp", "why", when=lambda s: s.args),
        Difference("log", "why"),
        Difference("exp", "why", "meta"),
    ]
    assert not run("exp", ("values",), others).skips
    assert not run("exp", ("values",), [Difference("exp", "why", tolerance=(1e-3, 0))]).failures
    assert run("exp", ("values",), [Difference("exp", "why", tolerance=(1e-5, 0))]).failures


def test_skips_count_against_the_required_agreement():
    for skipped, failures in ((5, 0), (6, 1)):
        tally = Tally()
        tally.counts.update({("bf16", "passed"): 1000 - skipped, ("bf16", "skipped"): skipped})
        report.fail_low_agreement(tally)
        assert len(tally.failures) == failures


def test_the_command_reports_a_crash_a_wrong_value_and_a_stale_difference():
    source = """
import os, signal, sys, tests.conformance, wick
from tests.conformance import __main__, differences
wick.sin, wick.cos = wick.tanh, lambda x: os.kill(os.getpid(), signal.SIGKILL)
differences.load_differences = lambda: [differences.Difference("t", "long since mended")]
sys.exit(10 * __main__.main(["sin", "cos", "t"]) + __main__.main(["mT", "-d", "f32"]))
"""
    root = Path(__file__).resolve().parents[2]
    done = subprocess.run([sys.executable, "-c", source], cwd=root, capture_output=True, text=True, check=False)
    assert done.returncode == 10, done.stderr
    assert all(words in done.stdout for words in ("FAILED sin", "ended with SIGKILL", "matches nothing: long since"))
    assert re.search(r"\n[1-9]\d* passed, 0 failed, 0 skipped\n$", done.stdout)
