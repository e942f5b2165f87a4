"""What fine_tuning.c does, with transformers. It is a program, so that its memory can be measured."""

from __future__ import annotations

import json
import sys
import time
from typing import Any

import torch
import transformers

STEPS, BATCH, LENGTH = 4, 4, 128


def main(folder: str, threads: str) -> None:
    torch.set_num_threads(int(threads))
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
    optimizer = torch.optim.AdamW(model.train().parameters(), lr=1e-5, fused=True)
    ids = torch.arange(0, BATCH * LENGTH * 7, 7).view(BATCH, LENGTH)
    steps = []
    for _ in range(STEPS):
        start = time.perf_counter()
        loss = model(ids, labels=ids, use_cache=False).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        steps.append({"loss": loss.item(), "seconds": time.perf_counter() - start})
    print(json.dumps({"steps": steps}))


if __name__ == "__main__":
    main(*sys.argv[1:])
