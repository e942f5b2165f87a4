from collections import Counter

import pytest

from . import stage
from .contexts import EXCUSES
from .pages import read_manual
from .runner import Runner, excuse_for, shell_lines


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    return stage.prepare(tmp_path_factory.mktemp("installed"))


@pytest.fixture
def runner(environment, tmp_path):
    stage.furnish(tmp_path)
    return Runner(tmp_path, environment, EXCUSES)


def pytest_terminal_summary(terminalreporter):
    samples = [sample for page in read_manual() for sample in page.samples]
    languages = Counter(sample.language for sample in samples)
    lines = [line for sample in samples if sample.language == "sh" for line in shell_lines(sample.code)]
    excused = Counter(filter(None, (excuse_for(line, EXCUSES) for line in lines)))
    write = terminalreporter.write_line
    write(f"{len(samples)} blocks: " + ", ".join(f"{count} {name}" for name, count in languages.most_common()))
    write(f"{sum(sample.output is not None for sample in samples)} are followed by their output")
    write(f"{excused.total()} of the {len(lines)} lines of shell are excused")
    for excuse, count in excused.items():
        write(f"{count:4} {excuse.pattern}: {excuse.reason}")
