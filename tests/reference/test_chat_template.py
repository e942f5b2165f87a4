"""wick's rendering of chat templates against that of transformers."""

import itertools
import json
import random
import shutil
import struct
import unicodedata
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from text_driver import WickError, running_driver
from transformers import AutoTokenizer, PreTrainedTokenizerFast

FIXTURES = Path(__file__).parents[1] / "fixtures/text"
SYSTEM = {"role": "system", "content": "  Be brief.\n"}
USER = {"role": "user", "content": "Grüße, {{ 7 * 7 }} {% if %} 世界 <b>&'\"\\ "}
ANSWER = {"role": "assistant", "content": "<think>\nhm\n</think>\n\nHello."}
CALL = {"function": {"name": "weather", "arguments": {"city": "Köln", "days": 2, "at": [0.5, None, True]}}}
TOOL = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": 'The "forecast" <now>\n☀',
        "parameters": {
            "type": "object",
            "properties": {"city": {"type": "string"}, "days": {"type": "array", "items": {"type": "integer"}}},
            "required": [],
        },
    },
}
CONVERSATIONS = [
    [USER],
    [SYSTEM, USER],
    [SYSTEM, USER, ANSWER, USER],
    [USER, ANSWER, USER, ANSWER],
    [USER, {"role": "assistant", "content": "Yes", "reasoning": "because\n", "tool_calls": None}],
    [USER, {"role": "assistant", "content": "", "tool_calls": [CALL]}, {"role": "tool", "content": "9°"}, ANSWER],
    [USER, {"role": "assistant", "content": None, "tool_calls": [CALL, CALL]}, {"role": "tool", "content": {"t": 9}}],
    [{"role": "user", "content": [{"type": "text", "text": "What is it?"}, {"type": "image"}]}],
]
VARIABLES = json.loads((FIXTURES / "variables.json").read_text("utf-8"))
del VARIABLES["messages"]  # the C tests' copy of USER


@pytest.fixture(scope="module")
def wick():
    with running_driver() as driver:
        yield driver


@pytest.fixture(scope="module")
def reference():
    return PreTrainedTokenizerFast(tokenizer_file=str(FIXTURES / "tokenizer.json"))


def outcome(render, failure):
    """The text, or None after a failure."""
    try:
        return render()
    except failure:
        return None


def render_both(wick, reference, source, **variables):
    def with_wick():
        wick.load_template(source)
        return wick.render(messages=[USER], **variables)

    def with_reference():
        return reference.apply_chat_template([USER], chat_template=source, tokenize=False, **variables)

    return outcome(with_wick, WickError), outcome(with_reference, Exception)


def compare_conversations(wick, tokenizer, name=None):
    rendered = 0
    for messages in CONVERSATIONS:
        for extra in [
            {},
            {"tools": [TOOL, TOOL]},
            {"enable_thinking": False, "date_string": "1 May", "bos_token": "B"},
        ]:
            for prompt in (False, True):
                options = dict(extra, add_generation_prompt=prompt)
                expected = outcome(
                    lambda: tokenizer.apply_chat_template(messages, chat_template=name, tokenize=False, **options),  # noqa: B023
                    Exception,
                )
                assert outcome(lambda: wick.render(messages=messages, **options), WickError) == expected  # noqa: B023
                rendered += expected is not None
    assert rendered >= 36


def test_smollm2(wick):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    assert wick.open_template(Path(hf_hub_download(name, "tokenizer_config.json")).parent)
    compare_conversations(wick, AutoTokenizer.from_pretrained(name))


def make_folder(folder, config, files=None):
    shutil.copy(FIXTURES / "tokenizer.json", folder)
    for name, text in {"tokenizer_config.json": json.dumps(config), **(files or {})}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return PreTrainedTokenizerFast.from_pretrained(folder)


@pytest.mark.parametrize("name", ["reasoning.jinja", "headers.jinja", "schema.jinja", "brackets.jinja"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_whole_templates(wick, tmp_path, name, newline):
    source = (FIXTURES / name).read_text("utf-8").replace("\n", newline)
    tokenizer = make_folder(tmp_path, {"bos_token": "<s>", "eos_token": "</s>"}, {"chat_template.jinja": source})
    assert wick.open_template(tmp_path)
    compare_conversations(wick, tokenizer)


TOKENS = "{{ bos_token }} {{ eos_token }} {{ pad_token is defined }} {{ image_token }} {{ add_bos_token }} {{ mark }}"
NAMED = [{"name": name, "template": name + TOKENS} for name in ("tool_use", "default", "rag")]


@pytest.mark.parametrize(
    ("config", "files", "name"),
    [
        ({"chat_template": TOKENS, "pad_token": None, "image_token": "<i>", "add_bos_token": False}, {}, None),
        ({"chat_template": TOKENS, "eos_token": {"__type": "AddedToken", "content": "</s>"}}, {}, None),
        ({"chat_template": TOKENS, "extra_special_tokens": {"mark": "<m>"}}, {}, None),
        ({"chat_template": TOKENS}, {"special_tokens_map.json": '{"bos_token": {"content": "<o>"}}'}, None),
        (
            {"chat_template": TOKENS, "added_tokens_decoder": {}},
            {"special_tokens_map.json": '{"bos_token": "o"}'},
            None,
        ),
        ({"chat_template": "loses"}, {"chat_template.jinja": "wins\n"}, None),
        ({"chat_template": NAMED}, {}, None),
        ({"chat_template": NAMED}, {}, "rag"),
        ({"chat_template": NAMED}, {}, "default"),
        ({}, {"chat_template.jinja": "plain", "additional_chat_templates/tool_use.jinja": "tools"}, None),
    ],
)
def test_folders(wick, tmp_path, config, files, name):
    tokenizer = make_folder(tmp_path, {"bos_token": "<s>", **config}, files)
    assert wick.open_template(tmp_path, name or "")
    compare_conversations(wick, tokenizer, name)


def cases(name):
    """The templates in a file of one on each line, in which ⏎ is a newline."""
    lines = (Path(__file__).parent / name).read_text("utf-8").splitlines()
    return [line.replace("⏎", "\n") for line in lines if line and not line.startswith("# ")]


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
@pytest.mark.parametrize("source", cases("templates_rendered.txt"))
def test_constructs(wick, reference, source):
    expected = reference.apply_chat_template([USER], chat_template=source, tokenize=False, **VARIABLES)
    wick.load_template(source)
    assert wick.render(messages=[USER], **VARIABLES) == expected


@pytest.mark.parametrize("source", cases("templates_refused.txt"))
def test_mistakes_are_refused_by_both(wick, reference, source):
    assert render_both(wick, reference, source, **VARIABLES) == (None, None)


def test_white_space_around_tags(wick, reference):
    rng = random.Random(1)

    def space():
        return "".join(rng.choices([" ", "\t", "\n", "\r\n", "\r", "x", "\xa0", "\x1c"], k=rng.randint(0, 3)))

    def tag(inside, marks="%%"):
        signs = ["", "", "-", "+"]
        return (
            f"{space()}{{{marks[0]}{rng.choice(signs)} {inside} {rng.choice(signs[: 3 + (marks != '{}')])}{marks[1]}}}"
        )

    makers = [
        lambda: tag("n", "{}"),
        lambda: tag("note", "##"),
        lambda: tag("if n") + tag("endif"),
        lambda: tag("raw").replace("+%", "%") + "{{" + tag("endraw"),
    ]
    for _ in range(1500):
        source = "".join(rng.choice(makers)() for _ in range(rng.randint(1, 3))) + space()
        got, expected = render_both(wick, reference, source, n=1)
        assert expected is not None and got == expected, ascii(source)


OPERANDS = ["0", "1", "-3", "2.5", "true", "none", "nothing", "''", "'a'", "'b,a'", "s", "n", "xs", "[]", "(1, 2)"]
OPERANDS += ["['b', 'A']", "{}", "d", "people", "people[1]"]
FILTERS = ["length", "list", "first", "last", "string", "trim", "upper", "title", "abs", "int", "float", "tojson"]
FILTERS += ["join", "sum", "min", "max", "default('z', true)"]
TESTS = ["defined", "none", "string", "mapping", "iterable", "sequence", "number", "integer", "callable", "true"]
UNARY = [
    *(f"|{name}" for name in FILTERS),
    *(f"|{name}|list" for name in ["sort", "reverse", "unique", "items", "dictsort", "select", "map('string')"]),
    *(f" is {name}" for name in TESTS),
    *["[0]", "[-1]", ".name", "['b']", "[1:]", "[::-1]", ".strip()", ".split()", ".get('b')"],
]
BINARY = ["+", "-", "*", "/", "//", "~", "==", "!=", "<", ">=", "in", "and", "or"]


def test_every_operation_on_every_type(wick, reference):
    """Both give the same text, or both refuse."""
    sources = [f"{{% set v = {v} %}}{{{{ [v{operation}] }}}}" for v in OPERANDS for operation in UNARY]
    for v, operator, w in itertools.product(OPERANDS, BINARY, OPERANDS):
        sources.append(f"{{% set v, w = {v}, {w} %}}{{{{ [v {operator} w] }}}}")
    results = {source: render_both(wick, reference, source, **VARIABLES) for source in sources}
    assert {source: (got, expected) for source, (got, expected) in results.items() if got != expected} == {}
    assert sum(expected is not None for _, expected in results.values()) > len(sources) // 2


def test_floats_print_as_in_python(wick, reference):
    rng = random.Random(2)
    numbers = [struct.unpack("d", rng.randbytes(8))[0] for _ in range(3000)]
    numbers += [round(rng.random(), rng.randint(1, 17)) * 10.0 ** rng.randint(-7, 18) for _ in range(3000)]
    numbers += [2.0**power for power in range(-1074, 1024)]
    numbers += [0.0, -0.0, 1e16, 1e15, 1e-4, 1e-5, 1e23, float("inf"), -float("inf"), float("nan")]
    got, expected = render_both(wick, reference, "{{ v }}, {{ v | tojson }}", v=numbers)
    assert got.split(", ") == expected.split(", ")


def test_every_character(wick, reference):
    known = [chr(code) for code in range(0x20000) if unicodedata.ucd_3_2_0.category(chr(code)) not in ("Cn", "Cs")]
    source = (
        "{% for c in v %}{{ [c, c.upper(), c.lower(), c.capitalize(), c.strip(), c | tojson(true)] }}\n{% endfor %}"
    )
    got, expected = render_both(wick, reference, source, v=known)
    assert [pair for pair in zip(got.split("\n"), expected.split("\n"), strict=True) if pair[0] != pair[1]] == []
