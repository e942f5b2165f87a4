"""SmolLM2 and GPT-2, with their real weights, against transformers in f32."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("WICK_BUILD", ROOT / "build/release"))
SMOLLM2, GPT2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"
LENGTH = 600
STEPS = (1, 1, 300, 200, 3, *[1] * 15, 80)
TOLERANCE = 1e-3
TEXT = """\
The ferry left the harbour at a quarter past six, carrying eleven passengers, two bicycles and a crate of hens.
Fog lay on the water, so the pilot steered by the bell on the north pier and by the smell of the tannery. Among those on
board was a surveyor who had been sent to find out why the island's only bridge kept sinking. She had read the \
reports of
her predecessors, each of whom blamed something different: soft clay, heavy carts, a badly paid mason, the moon.

On arriving she borrowed a rowing boat and measured the piers at every low tide for nineteen days. The eastern one
dropped 4.5 millimetres, while its neighbours hardly moved. An old woman who sold eels nearby remarked that a \
spring used
to rise at that very spot, until somebody capped it in 1871 to keep the cellars of the brewery dry. Water, she added,
does not forget where it was going.

That evening the surveyor wrote a small program to fit a line through her readings:

def slope(days, heights):
    centre = sum(days) / len(days)
    spread = sum((day - centre) ** 2 for day in days)
    return sum(h * (d - centre) for d, h in zip(days, heights)) / spread

It told her that the arch would crack before the second winter. The council listened politely, thanked her, and voted to
repaint the railings. Später kam der Regen, und der Fluss stieg über die Ufer. 雨は三日間降り続いた。 When the flood
withdrew, a gap wide enough to post a letter through had opened beside the keystone, and the mayor himself came knocking
at her lodgings, hat in hand, before breakfast.

The repair took one summer. Divers uncapped the spring and led it away through a clay pipe; masons jacked up the span
and packed gravel beneath the footing. The brewery complained, then discovered that beer made with the new supply sold
for twice the price, and printed a picture of the bridge on its labels. Children still throw coins from the parapet,
though few could say what for.

Years afterwards, lecturing to students in the capital, she was asked which instrument mattered most in her trade. They
expected to hear about theodolites, or perhaps statistics. After some thought she recommended buying lunch from whoever
had been standing in the same place the longest, and eating it slowly. Several of them wrote this down, one underlined
it, and the examination at the end of term, set by a colleague, contained nothing on the subject at all.
Her notebooks are now kept in the town library, between a history of lighthouses and a guide to edible seaweed, where
anyone may ask to see them on weekday afternoons. The ink has faded to brown, but the figures are perfectly legible.
"""


def command(*arguments, **options):
    return subprocess.run([*map(str, arguments)], check=True, stdout=subprocess.PIPE, **options).stdout


class Reference:
    def __init__(self, name, dtype=torch.float32):
        # wick fetches the files, and transformers then finds them in the cache that the two share.
        command(BUILD / "wick", "check", name)
        self.name = name
        self.model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype).eval()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.ids = torch.tensor([self.tokenizer.encode(TEXT)[:LENGTH]])
        assert self.ids.shape == (1, LENGTH)
        with torch.inference_mode():
            self.logits = self.model(self.ids).logits


@pytest.fixture(scope="module", params=[SMOLLM2, GPT2])
def reference(request):
    return Reference(request.param)


def wick_logits(name, ids, folder, dtype="f32", steps=()):
    given, written = folder / "ids.safetensors", folder / "logits.safetensors"
    save_file({"ids": ids.contiguous()}, given)
    command(BUILD / "tests/reference/model_logits", name, dtype, given, written, *steps)
    logits = load_file(written)["logits"]
    written.unlink()
    return logits


def check_logits(name, logits, expected):
    assert logits.shape == expected.shape
    errors = (logits - expected).abs().amax(-1).flatten()
    over = (~(errors < TOLERANCE)).sum().item()
    print(f"largest error {errors.max():.1e}, median {errors.median():.1e}; {over} of {len(errors)} positions over")
    if name != GPT2:
        assert over == 0
        return
    # At a few positions GPT-2 magnifies f32 rounding into one shift of all the logits: on this text transformers' own
    # two attention implementations are 3e-3 apart. The shift leaves the log probabilities alone, and f64 removes it.
    assert over <= len(errors) // 100
    assert (logits.log_softmax(-1) - expected.log_softmax(-1)).abs().max() < TOLERANCE


@pytest.mark.parametrize("steps", [(), STEPS], ids=["whole", "cached"])
def test_logits_past_512_tokens(reference, steps, tmp_path):
    check_logits(reference.name, wick_logits(reference.name, reference.ids, tmp_path, steps=steps), reference.logits)


def test_a_batch(reference, tmp_path):
    ids = reference.ids[0, :51].reshape(3, 17)
    with torch.inference_mode():
        expected = reference.model(ids).logits
    check_logits(reference.name, wick_logits(reference.name, ids, tmp_path, steps=(15, 1, 1)), expected)


def test_gpt2_in_f64_agrees_at_every_position(tmp_path):
    exact = Reference(GPT2, torch.float64)
    logits = wick_logits(GPT2, exact.ids, tmp_path, dtype="f64", steps=(500, 1, 99))
    error = (logits - exact.logits).abs().max().item()
    print(f"largest error {error:.1e}")
    assert error < 1e-8


def test_bf16_is_as_accurate_as_that_of_transformers(reference, tmp_path):
    ids, exact = reference.ids[:, :48], reference.logits[:, :48].log_softmax(-1)
    narrow = transformers.AutoModelForCausalLM.from_pretrained(reference.name, dtype=torch.bfloat16).eval()
    with torch.inference_mode():
        results = wick_logits(reference.name, ids, tmp_path, dtype="bf16"), narrow(ids).logits
    ours, theirs = ((logits.float().log_softmax(-1) - exact).abs().mean().item() for logits in results)
    print(f"mean error of log probabilities: {ours:.3f} against {theirs:.3f}")
    assert ours < 1.5 * theirs


@pytest.mark.parametrize("case", ["question", "long", "penalty"])
def test_greedy_output(reference, case):
    tokenizer, penalty = reference.tokenizer, 1.3 if case == "penalty" else 1.0
    prompt = tokenizer.decode(reference.ids[0, :530]).strip() if case == "long" else "What is the capital of France?"
    arguments = ["--json", "--max-tokens", 32, "--repetition-penalty", penalty]
    if case == "question" and tokenizer.chat_template:
        messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": prompt}]
        ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        arguments += ["--system", "Be brief."]
    else:
        ids = tokenizer.encode(prompt)
        arguments += ["--raw"]
    result = json.loads(command(BUILD / "wick", "run", reference.name, *arguments, input=prompt.encode()))

    given = torch.tensor([ids])
    output = reference.model.generate(
        given, attention_mask=torch.ones_like(given), do_sample=False, max_new_tokens=32, repetition_penalty=penalty
    )[0, len(ids) :]
    assert result["prompt_ids"] == ids
    assert result["output_ids"] == output.tolist()
    assert result["text"] == tokenizer.decode(output, skip_special_tokens=True, clean_up_tokenization_spaces=False)


def test_the_example_answers_a_question():
    assert b"Paris" in command(BUILD / "examples/generate", SMOLLM2, "What is the capital of France?")
