"""Several sequences of SmolLM2-135M at once, from its BF16 weights"""

from __future__ import annotations

from ..case import BUILD, WICK, Case, Measure, Unfit
from ..machine import Outcome, run_program
from ..peers.models import model_folder

APART = "wick, one at a time"
STEPS = 32
PROMPTS = [
    "Water",
    "The capital of France is",
    "def fibonacci(n):\n    if n < 2:",
    "Once upon a time, in a village by the sea, there lived",
    "The three laws of motion, which Newton published in 1687, say that",
    "To bake a loaf of bread you need flour, water, salt and yeast. First of all,",
    "Dear neighbour,\n\nI am writing about the hedge between our gardens, which has grown so tall that",
    "The ferry left the harbour at a quarter past six, carrying eleven passengers, two bicycles and a crate of hens.",
]


def run(how: str) -> Outcome:
    return run_program(BUILD / "bench/batch", model_folder(), how, STEPS, *PROMPTS)


def together_and_apart() -> dict[str, Measure]:
    if run("together").answer["output_ids"] != run("apart").answer["output_ids"]:
        raise Unfit("a sequence gets other tokens in the batch than alone")
    return {WICK: lambda: run("together").answer["seconds"], APART: lambda: run("apart").answer["seconds"]}


CASES = [Case("Decode a batch of 8", together_and_apart, {APART: 3}, tokens=STEPS * len(PROMPTS))]
