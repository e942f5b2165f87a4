"""Every block of the manual runs, and the runner fails one that is wrong."""

import pytest

from .contexts import CONTEXTS, EXCUSES
from .pages import Sample, read_manual, read_page
from .runner import Context, Failure, excuse_for, is_program, shell_lines

SAMPLES = {sample.name: (page, sample) for page in read_manual() for sample in page.samples}


@pytest.mark.parametrize("name", SAMPLES)
def test_sample(runner, name):
    page, sample = SAMPLES[name]
    context = CONTEXTS.get(name, Context())
    if context.program:
        (runner.folder / context.program).write_text(next(filter(is_program, page.samples)).code)
    runner.run(sample, context)


def test_every_context_and_excuse_is_used():
    assert CONTEXTS.keys() - SAMPLES.keys() == set()
    lines = [line for _, sample in SAMPLES.values() if sample.language == "sh" for line in shell_lines(sample.code)]
    assert set(EXCUSES) - {excuse_for(line, EXCUSES) for line in lines} == set()


@pytest.mark.parametrize(
    ("language", "code", "output", "message"),
    [
        ("c", "wk_absent();", None, "wk_absent"),
        ("c", "wk_add(wk_ones(WK_DIMS(2), WK_F32, NULL), wk_ones(WK_DIMS(3), WK_F32, NULL));", None, "trap ./sample"),
        ("c", "wk_print(wk_int(1));", "2\n", "the manual shows"),
        ("python", "1 / 0", None, "ZeroDivisionError"),
        ("sh", "wick run MODEL --absent\nwick devices", None, "--absent"),
        ("sh", "./dev absent", None, "absent"),
        ("console", "$ wick --version\nwax 0.1.0", None, "no line like"),
        ("text", "Some output", None, "nothing prints"),
        ("rust", "fn main() {}", None, "cannot run"),
    ],
)
def test_a_wrong_sample_fails(runner, language, code, output, message):
    with pytest.raises(Failure, match=message):
        runner.run(Sample("wrong", language, code, output), Context())


def test_no_kind_of_block_is_passed_over(tmp_path):
    path = tmp_path / "page.md"
    path.write_text(
        "# A\n\n```c\nf\n```\n\n```text\nout\n```\n\n    indented\n\n"
        "## B\n\n- x\n  ```sh\n  # s\n  ```\n```c header\nh\n```\n"
    )
    assert read_page(path, tmp_path).samples == [
        Sample("page.md#a", "c", "f\n", "out\n"),
        Sample("page.md#a~2", "text", "indented\n"),
        Sample("page.md#b", "sh", "# s\n"),
        Sample("page.md#b~2", "c header", "h\n"),
    ]
