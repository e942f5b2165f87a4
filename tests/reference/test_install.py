"""pip builds the Python package from a git URL, and it works away from the checkout. pip fetches its build tools."""

import re
import subprocess
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_pip_installs_the_last_commit_and_the_documented_example_runs(tmp_path):
    venv.create(tmp_path / "venv", with_pip=True)
    python = tmp_path / "venv" / "bin" / "python"
    subprocess.run([python, "-m", "pip", "install", "--quiet", f"git+{ROOT.as_uri()}"], check=True)

    def run(source):
        return subprocess.run([python, "-I", "-c", source], cwd=tmp_path, check=True, capture_output=True, text=True)

    example = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)[0]
    assert run(example).stdout == "[2.0, -1.0, 0.5]\n"
    package = Path(run("import wick; print(wick.__file__)").stdout.strip()).parent
    assert package.is_relative_to(tmp_path) and (package / "py.typed").exists()
    assert run("import importlib.metadata as m, wick; assert m.version('wick-tensor') == wick.__version__").stdout == ""
