"""What the manual's prose points to exists: pages, anchors, files, names of the API and commands of ./dev."""

import re
import subprocess

from .pages import ROOT, read_manual


def links(page):
    prose = re.sub(r"`[^`]*`", "", page.prose)
    for target in re.findall(r"(?<!\\)\[[^\[\]]*\]\(([^)\s]+)\)", prose):
        if not re.match(r"\w+://", target):
            path, _, anchor = target.partition("#")
            yield (page.path.parent / path).resolve() if path else page.path, anchor


def broken_links(pages):
    anchors = {page.path: page.anchors for page in pages}
    return [
        f"{page.path.name}: {path.name}#{anchor}"
        for page in pages
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors.get(path, []))
    ]


def test_links_and_anchors():
    broken = broken_links(read_manual())
    assert not broken, "\n".join(broken)


def test_a_broken_link_is_found(tmp_path):
    (tmp_path / "README.md").write_text("# The `top`\n[a](README.md#the-top) [b](#bottom) [c](absent.md)\n")
    assert broken_links(read_manual(tmp_path)) == ["README.md: README.md#bottom", "README.md: absent.md#"]


def test_every_page_can_be_reached_from_the_readme():
    pages = {page.path: page for page in read_manual()}
    waiting = [ROOT / "README.md"]
    while waiting:
        if page := pages.pop(waiting.pop(), None):
            waiting += [path for path, _ in links(page)]
    assert list(pages) == []


def test_names_are_in_the_headers():
    """One that ends with an underscore may be a prefix."""
    headers = "".join(path.read_text() for path in (ROOT / "include" / "wick").glob("*.h"))
    code = re.sub(r"/\*.*?\*/", "", headers, flags=re.DOTALL)
    known = set(re.findall(r"\b(?:wk|WK)_\w*", code))
    known |= {name[: found.end()] for name in known for found in re.finditer("_", name)}
    used = {(page.path.name, name) for page in read_manual() for name in re.findall(r"\b(?:wk|WK)_\w*", page.prose)}
    assert {(page, name) for page, name in used if name not in known} == set()


def test_commands_of_dev_exist():
    known = re.findall(r"^  ([\w-]+)", subprocess.check_output([ROOT / "dev", "help"], text=True), re.MULTILINE)
    used = {(page.path.name, name) for page in read_manual() for name in re.findall(r"\./dev ([a-z-]+)", page.prose)}
    assert {(page, name) for page, name in used if name not in [*known, "help"]} == set()


def test_paths_exist():
    folders = "bench|cli|cmake|docs|examples|include|python|src|tests|tools"
    paths = {path for page in read_manual() for path in re.findall(rf"[` ]((?:{folders})/[\w./*-]*\w)", page.prose)}
    assert {
        path for path in paths if "_generated" not in path and not any(ROOT.glob(path.replace("FAMILY", "*")))
    } == set()


def test_options_of_the_command_exist(runner):
    def help_of(*verb):
        return subprocess.check_output(["wick", *verb, "--help"], env=runner.environment, text=True)

    verbs = re.findall(r"^  (\w+)", help_of(), re.MULTILINE)
    known = set(re.findall(r"--[\w-]+", "".join([help_of(), *map(help_of, verbs)])))
    known |= {"--bind-to", "--map-by"}  # mpirun's
    pages = [page for page in read_manual() if any(sample.code.startswith("wick ") for sample in page.samples)]
    used = {(page.path.name, name) for page in pages for name in re.findall(r"`(--[\w-]+)", page.prose)}
    assert {(page, name) for page, name in used if name not in known} == set()
