"""Running a pretrained language model."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from . import _arguments, _results
from ._generated import c
from ._handle import Handle, adopt, check, text_of
from ._tensor import Tensor
from ._types import Device, DType


class Token(NamedTuple):
    """One generated token."""

    id: int
    text: str
    """The whole characters that it completes."""


class LanguageModel(Handle):
    """A model in a folder or a GGUF file, or by its name on the Hugging Face hub. Threads may share it.

    It computes in `dtype`, by default the device's preferred one. `quantize` is wick.q8_0 or wick.q4_0.
    """

    __slots__ = ("_opened_tokenizer",)
    _opened_tokenizer: Handle

    def __new__(
        cls,
        name: str | os.PathLike[str],
        *,
        dtype: DType | None = None,
        device: Device | str = "cpu",
        quantize: DType | None = None,
    ) -> LanguageModel:
        path = _arguments.text(os.fspath(name) if isinstance(name, os.PathLike) else name, "LanguageModel: name")
        opened = _arguments.device(device, "LanguageModel: device")
        options = c.wk_model_options()
        c.wk_model_options_init(ctypes.byref(options), ctypes.sizeof(options))
        options.device = opened._as_parameter_
        if dtype is not None:
            options.dtype = _arguments.dtype(dtype, "LanguageModel: dtype")
        if quantize is not None:
            options.quantize = _arguments.dtype(quantize, "LanguageModel: quantize")
        return adopt(cls, c.wk_model_load_with(path, ctypes.byref(options)))

    def __call__(self, input_ids: Tensor) -> Tensor:
        """The logits (batch, seq, vocabulary) for the integers `input_ids` (batch, seq)."""
        ids = _arguments.tensor(input_ids, "LanguageModel: input_ids")
        return _results.tensor(c.wk_model_forward(self, ids, None, 0))

    def encode(self, text: str) -> Tensor:
        """The ids of a text, with the special tokens that the tokenizer puts around one."""
        if not isinstance(text, str):
            raise _arguments.wrong_type(text, "encode: text", "a str")
        data = text.encode()
        return _results.tensor(c.wk_tokenizer_encode(self._tokenizer(), data, len(data), None))

    def decode(self, ids: Tensor, skip_special_tokens: bool = False) -> str:
        """The text of integers of one axis."""
        skip = _arguments.flag(skip_special_tokens, "decode: skip_special_tokens")
        return text_of(c.wk_tokenizer_decode(self._tokenizer(), _arguments.tensor(ids, "decode: ids"), skip))

    def generate(
        self,
        prompt: str | Sequence[Mapping[str, str]] | Tensor,
        *,
        max_tokens: int | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        repetition_penalty: float | None = None,
        seed: int | None = None,
    ) -> Iterator[Token]:
        """The tokens that follow the prompt, each computed when it is asked for.

        A text is continued as it is. Messages, each with a "role" and a "content", are answered through the chat
        template. Ids of one axis need no tokenizer, and give tokens without text. An option that is None comes from
        the model's generation_config.json.
        """
        options = c.wk_generation_options()
        c.wk_generation_options_init(ctypes.byref(options), ctypes.sizeof(options))
        for name, count in {"max_tokens": max_tokens, "top_k": top_k, "seed": seed}.items():
            if count is not None:
                setattr(options, name, _arguments.integer(count, f"generate: {name}", range(2**63)))
        reals = {"temperature": temperature, "top_p": top_p, "repetition_penalty": repetition_penalty}
        for name, value in reals.items():
            if value is not None:
                setattr(options, name, _arguments.real(value, f"generate: {name}"))
        if isinstance(prompt, Tensor):
            ids, tokenizer = prompt, None
        else:
            ids = self.encode(prompt) if isinstance(prompt, str) else self._chat_ids(prompt)
            tokenizer = self._tokenizer()
        return _tokens(adopt(Handle, c.wk_generate(self, tokenizer, ids, ctypes.byref(options))))

    def _tokenizer(self) -> Handle:
        if not hasattr(self, "_opened_tokenizer"):
            self._opened_tokenizer = adopt(Handle, c.wk_tokenizer_open(c.wk_model_path(self)))
        return self._opened_tokenizer

    def _chat_ids(self, messages: Sequence[Mapping[str, str]]) -> Tensor:
        if not isinstance(messages, Sequence) or not all(isinstance(message, Mapping) for message in messages):
            raise _arguments.wrong_type(messages, "generate: prompt", "a str, a Tensor or a list of dicts")
        turns = (c.wk_chat_message * len(messages))()
        for position, message in enumerate(messages):
            for key in ("role", "content"):
                setattr(
                    turns[position], key, _arguments.text(message.get(key), f"generate: prompt[{position}]['{key}']")
                )
        template = adopt(Handle, c.wk_chat_template_open(c.wk_model_path(self), None))
        return _results.tensor(c.wk_chat_prompt_ids(template, self._tokenizer(), turns, len(turns), None))


def _tokens(generation: Handle) -> Iterator[Token]:
    token = c.wk_token()
    text = ctypes.c_void_p.from_buffer(token, c.wk_token.text.offset)  # the field itself would stop at a NUL
    while c.wk_generation_next(generation, ctypes.byref(token)):
        yield Token(token.id, ctypes.string_at(text, token.length).decode())
    check(c.wk_generation_error(generation))
