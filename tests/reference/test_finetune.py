"""`wick finetune` and `wick eval` against transformers and PEFT. WICK_SLOW_TESTS=1 adds SmolLM2, for some minutes."""

import json
import math
import os
import shutil
import subprocess
from pathlib import Path

import peft
import pytest
import torch
import transformers

ROOT = Path(__file__).parents[2]
WICK = Path(os.environ.get("WICK_BUILD", ROOT / "build/release")) / "wick"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
STEPS, BATCH = 10, 2
FACTS = [("Fog?", "Low cloud."), ("2 + 2?", "4"), ("A fish?", "The eel, naïve or not."), ("Cat?", "猫"), ("Up?", "No.")]

# The models' own templates again, with the block from which transformers takes the assistant's tokens.
MARKED = (
    "{% for m in messages %}START{{ m.role + '\\n' }}{% if m.role == 'assistant' %}{% generation %}"
    "{{ m.content + 'STOP\\n' }}{% endgeneration %}{% else %}{{ m.content + 'STOP\\n' }}{% endif %}{% endfor %}"
)


def wick(*arguments):
    return json.loads(subprocess.run([WICK, *map(str, arguments), "--json"], check=True, stdout=subprocess.PIPE).stdout)


def records(with_chats):
    for i in range(7):
        (question, answer), (second_question, second_answer) = FACTS[i % 5], FACTS[(i + 2) % 5]
        turns = [("system", "Hi."), ("user", question), ("assistant", answer)]
        if i == 3:
            turns += [("user", second_question), ("assistant", second_answer)]
        if with_chats and i % 2:
            yield {"messages": [{"role": role, "content": content} for role, content in turns]}
        else:
            yield {"text": f"{question} {answer} {second_question}"}


def tiny_model(name, folder):
    """The fixtures of the other families have no tokenizer, so each is made anew to fit that of the Llama."""
    shutil.copytree(ROOT / "tests/fixtures/models" / ("gpt2" if name == "gpt2" else "llama"), folder)
    if name not in ("llama", "gpt2"):
        torch.manual_seed(0)
        sizes = {"vocab_size": 288, "eos_token_id": 2, "initializer_range": 0.2}
        config = transformers.AutoConfig.from_pretrained(ROOT / "tests/fixtures/decoders" / name, **sizes)
        transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32).save_pretrained(folder)
    return folder


class Case:
    """A model with its data, which transformers encodes on its own."""

    def __init__(self, name, folder):
        self.name, self.folder, self.is_real = name, folder, name == SMOLLM2
        if self.is_real:
            wick("check", name)
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
            self.marked = MARKED.replace("START", "<|im_start|>").replace("STOP", "<|im_end|>")
        else:
            self.name = str(tiny_model(name, folder / "model"))
            config = folder / "model/config.json"
            settings = json.loads(config.read_text())
            config.write_text(json.dumps({key: 0.0 if "pdrop" in key else value for key, value in settings.items()}))
            self.tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=f"{self.name}/tokenizer.json")
            self.marked = MARKED.replace("START", "<|start|>").replace("STOP", "<|stop|>")
        self.eos = transformers.AutoConfig.from_pretrained(self.name).eos_token_id
        chosen = list(records(with_chats=name != "gpt2"))
        self.data = folder / "data.jsonl"
        self.data.write_text("".join(json.dumps(record) + "\n" for record in chosen))
        self.examples = [self.encode(record) for record in chosen]

    def encode(self, record):
        if "text" in record:
            ids = [*self.tokenizer.encode(record["text"]), self.eos]
            return ids, ids
        found = self.tokenizer.apply_chat_template(
            record["messages"], chat_template=self.marked, return_assistant_tokens_mask=True, return_dict=True
        )
        ids = found["input_ids"]
        return ids, [token if kept else -100 for token, kept in zip(ids, found["assistant_masks"], strict=True)]

    def batch(self, examples):
        width = max(len(ids) for ids, _ in examples)
        return {
            "input_ids": torch.tensor([ids + [self.eos] * (width - len(ids)) for ids, _ in examples]),
            "attention_mask": torch.tensor([[1] * len(ids) + [0] * (width - len(ids)) for ids, _ in examples]),
            "labels": torch.tensor([labels + [-100] * (width - len(labels)) for _, labels in examples]),
        }

    def load(self, name=None):
        return transformers.AutoModelForCausalLM.from_pretrained(name or self.name, dtype=torch.float32)

    def loss_of(self, model):
        with torch.no_grad():
            return model.eval()(**self.batch(self.examples)).loss.item()

    def finetune(self, out, *options):
        """The log of a run."""
        wick("finetune", self.name, "--data", self.data, "--out", self.folder / out, "--no-shuffle", *options)
        return [json.loads(line) for line in (self.folder / out / "training/log.jsonl").read_text().splitlines()]

    def train(self, model, lr, schedule="linear", warmup=0, decay=0.0):
        """What transformers' Trainer does in each step."""
        trained = [p for p in model.train().parameters() if p.requires_grad]
        groups = [
            {"params": [p for p in trained if p.dim() > 1], "weight_decay": decay},
            {"params": [p for p in trained if p.dim() == 1], "weight_decay": 0.0},
        ]
        optimizer = torch.optim.AdamW(groups, lr=lr, fused=True)
        scheduler = transformers.get_scheduler(schedule, optimizer, warmup, STEPS)
        batches = [self.batch(self.examples[i : i + BATCH]) for i in range(0, len(self.examples), BATCH)]
        for step in range(STEPS):
            loss = model(**batches[step % len(batches)]).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(trained, 1.0)
            optimizer.step()
            scheduler.step()
            optimizer.zero_grad()
            yield loss.item()

    def assert_follows(self, log, losses, what):
        worst = max(abs(line["loss"] / loss - 1) for line, loss in zip(log, losses, strict=True))
        print(f"{what}: loss from {log[0]['loss']:.4f} to {log[-1]['loss']:.4f}, at most {worst:.1e} apart")
        assert worst < (5e-3 if self.is_real else 1e-4)

    def assert_loads(self, trained, loaded, *model):
        """wick's result is the model that was trained there, in either program, and has learnt something."""
        wanted = self.loss_of(trained)
        assert self.loss_of(loaded) == pytest.approx(wanted, rel=5e-3 if self.is_real else 1e-4)
        assert wick("eval", *model, "--data", self.data)["loss"] == pytest.approx(self.loss_of(loaded), rel=1e-4)
        assert wanted < 0.97 * self.loss_of(self.load())


SLOW = pytest.mark.skipif(not os.environ.get("WICK_SLOW_TESTS"), reason="set WICK_SLOW_TESTS=1")


@pytest.fixture(
    params=["llama", "gpt2", "llama3", "mistral", "qwen2", "qwen3", pytest.param(SMOLLM2, marks=SLOW, id="smollm2")]
)
def case(request, tmp_path):
    return Case(request.param, tmp_path)


def test_full_training_follows_transformers(case):
    lr = 5e-5 if case.is_real else 5e-3
    log = case.finetune("out", "--steps", STEPS, "--batch-size", BATCH, "--lr", lr)
    model = case.load()
    case.assert_follows(log, case.train(model, lr), "full")
    loaded, report = transformers.AutoModelForCausalLM.from_pretrained(case.folder / "out", output_loading_info=True)
    assert not any(report.values())
    case.assert_loads(model, loaded, case.folder / "out")
    if case.is_real:
        assert transformers.AutoTokenizer.from_pretrained(case.folder / "out").chat_template


@pytest.mark.filterwarnings("ignore:fan_in_fan_out")
def test_lora_training_follows_peft(case):
    lr = 1e-3 if case.is_real else 2e-2
    case.finetune("start", "--lora-rank", 8, "--steps", 1, "--batch-size", 1, "--lr", 0)
    log = case.finetune("out", "--lora-rank", 8, "--steps", STEPS, "--batch-size", BATCH, "--lr", lr)

    # PEFT chooses the layers and the scale itself, and takes only the random start from wick.
    model = peft.get_peft_model(case.load(), peft.LoraConfig(r=8, lora_alpha=16, target_modules="all-linear"))
    start = peft.load_peft_weights(str(case.folder / "start"))
    assert start.keys() == peft.get_peft_model_state_dict(model).keys()
    peft.set_peft_model_state_dict(model, start)
    case.assert_follows(log, case.train(model, lr), "LoRA")
    case.assert_loads(model, case.load(case.folder / "out"), case.name, "--adapter", case.folder / "out")

    loaded = peft.PeftModel.from_pretrained(case.load(), case.folder / "out").eval()
    said = wick("run", case.folder / "out", "--raw", "--prompt", "Fog?", "--temperature", 0, "--max-tokens", 8)
    ids = torch.tensor([said["prompt_ids"] + said["output_ids"]])
    assert loaded(ids).logits[0, len(said["prompt_ids"]) - 1 : -1].argmax(-1).tolist() == said["output_ids"]


def test_accumulation_warm_up_and_decay(tmp_path):
    case = Case("llama", tmp_path)
    options = ["--steps", STEPS, "--batch-size", 1, "--accumulation", BATCH, "--lr", 5e-3, "--save-dtype", "bf16"]
    log = case.finetune("out", *options, "--schedule", "cosine", "--warmup-steps", 3, "--weight-decay", 2)
    case.assert_follows(log, case.train(case.load(), 5e-3, "cosine", 3, 2.0), "cosine")
    assert transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "out").dtype == torch.bfloat16


def test_eval_of_plain_text(tmp_path):
    case = Case("llama", tmp_path)
    text = "\n\n".join(f"{question} {answer}" for question, answer in FACTS)
    (tmp_path / "book.txt").write_text(text + "\n")
    ids = [*case.tokenizer.encode(text), case.eos]
    case.examples = [(ids[i : i + 16], ids[i : i + 16]) for i in range(0, len(ids) - 1, 15)]
    found = wick("eval", case.name, "--data", tmp_path / "book.txt", "--max-length", 16, "--batch-size", 2)
    wanted = case.loss_of(case.load())
    assert (found["loss"], found["perplexity"]) == pytest.approx((wanted, math.exp(wanted)), rel=1e-4)
    assert found["data"]["labels"] == len(ids) - 1
