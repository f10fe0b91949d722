"""The README and the manual, run as written on small generated inputs."""

import re
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from docs import commands
from dugong_core import Project
from dugong_core.cli import main, parse
from dugong_core.sources import signals
from tests.end_model.samples import SPOT_SOURCE, spot_clip

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
}
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
INLINE = re.compile(r"`((?:dugong|python|make|streamlit|ssh|pip|dask)\s[^`]*)`")
NOT_RUN = {
    r"make (test|lint)$": ".ci/run runs it",
    r"make run\b|pip install|uv tool": "it installs packages; the install tests cover it",
    r"ssh ": "it needs a second computer",
    r"dask |.*--scheduler": "it names a cluster; tests/workers/test_cluster.py starts a local one",
    r"streamlit run|dugong$": "it runs until stopped; the browser tests start it",
    r"python -m (benchmarks|docs)": "it measures or photographs, for minutes to hours",
}
SMALLER = {"train": ["--passes", "1"]}
PLACEHOLDERS = {"N": "1", "COMMAND": "label", "SECONDS": "1"}
CLIPS = ("a", "clip1", "clip2")
FRAMES = 30


def is_run(code):
    return not any(re.match(pattern, code) for pattern in NOT_RUN)


def steps_of(page):
    """Each Python block whole, and each line of the shell. Output starts with a capital."""
    for language, code in BLOCK.findall(PAGES[page]):
        if language == "python":
            yield "python", code
        elif language in ("", "sh"):
            lines = (line.partition(" #")[0].strip() for line in code.splitlines())
            yield from (("sh", line) for line in lines if line[:1].islower())


def words_of(command):
    words = shlex.split(re.sub(r"[\[\]]|\.\.\.", "", command))
    return [PLACEHOLDERS.get(word, word) for word in words]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Every file and folder that the manual's examples name."""
    folder = tmp_path_factory.mktemp("manual")
    videos = folder / "videos"
    clips = [
        spot_clip(videos / f"{name}.mp4", 0.4, 0.8, seconds=1.2, seed=seed)
        for seed, name in enumerate(CLIPS)
    ]
    rows = [f"{name}.mp4,{name},north,A bicuspid valve" for name in CLIPS]
    (videos / "clips.csv").write_text("\n".join(["file,patient,site,report", *rows]))
    for copy in ("new-videos", "new-loops"):
        shutil.copytree(videos, folder / copy)
    rows = [f"{name}.mp4,0.4,0.8" for name in CLIPS]
    (folder / "intervals.csv").write_text("\n".join(["file,start_s,stop_s", *rows]))
    np.save(folder / "L.npy", np.random.default_rng(0).integers(-1, 2, (len(CLIPS) * FRAMES, 3)))
    (folder / "gait").mkdir()
    walk = [[16 * row, *np.arange(9) * row, 1 + row // 32] for row in range(64)]
    np.savetxt(folder / "gait" / "walk.txt", walk, "%d")

    project = Project.create(folder / "PROJECT", ("normal", "leak"))
    for name in ("PROJECT", "study"):
        (folder / name / "sources").mkdir(parents=True, exist_ok=True)
        (folder / name / "sources" / "spot.py").write_text(SPOT_SOURCE)
    project.add(videos)
    for name in CLIPS:
        project.expert.label_span(f"{name}.mp4", 0, 10, 0)
        project.expert.label_span(f"{name}.mp4", 10, 20, 1)
    project.run()
    return folder, clips[0]


def names_for_snippets(example):
    """What the Python examples leave to the reader."""
    return {
        "L": np.load("L.npy"),
        "lengths": [FRAMES] * len(CLIPS),
        "start": [0],
        "stop": [FRAMES],
        "vote": [1],
        "pictures": np.zeros((1, 8, 96, 96, 3), np.uint8),
        "recording": example.recording,
        "probabilities": example.probabilities,
        "weights": example.weights,
    }


def run_sources(code):
    project = Project.open("PROJECT")
    (project.sources_folder / "manual.py").write_text(code, encoding="utf-8")
    project.run()
    assert set(re.findall(r"@\w+_source.*\ndef (\w+)", code)) <= set(project.votes().names)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(is_run(code) for _, code in steps_of(page))]
)
def test_a_pages_examples_run_in_order(page, inputs, tmp_path, monkeypatch):
    folder, example = inputs
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "work"))
    sources = []
    for language, code in (step for step in steps_of(page) if is_run(step[1])):
        if language == "python" and re.search(r"^@(signal|\w+_source)", code, re.MULTILINE):
            sources.append(code)
        elif language == "python":
            exec(code, names_for_snippets(example))
        else:
            program, *words = words_of(code)
            assert program == "dugong", f"Run {code!r} here, or say in NOT_RUN why not."
            assert main(words + SMALLER.get(words[0], [])) == 0, code
    if sources:
        run_sources("\n".join(sources))


def require_parsed(words, capsys):
    """A command's name alone, as a sentence has it, only has to be one."""
    if len(words) == 1 or "--help" in words:
        with pytest.raises(SystemExit, match="0"):
            parse([*words, "--help"])
        usage = capsys.readouterr().out
        assert not re.fullmatch("[a-z]+", words[0]) or f"usage: dugong {words[0]} " in usage
    else:
        parse(words)


@pytest.mark.parametrize("page", PAGES)
def test_every_command_and_option_that_a_page_names_exists(page, capsys):
    steps = list(steps_of(page))
    for code in (code for language, code in steps if language == "python"):
        compile(code, page, "exec")
    in_text = INLINE.findall(BLOCK.sub("", PAGES[page]))
    for command in [*in_text, *(code for language, code in steps if language == "sh")]:
        program, *words = words_of(command)
        if program == "dugong":
            require_parsed(words, capsys)
        elif program == "make":
            assert f"\n{words[0]}:" in (ROOT / "Makefile").read_text(), command
        elif program == "python" and words[0] == "-m":
            path = Path(find_spec(words[1]).origin)
            script = path.with_name("__main__.py") if path.stem == "__init__" else path
            options = [word for word in words if word.startswith("--")]
            assert [each for each in options if f'"{each}"' not in script.read_text()] == []
        elif program in ("pip", "streamlit", "python"):
            files = [word for word in words if word.endswith((".txt", ".py"))]
            assert [file for file in files if not (ROOT / file).is_file()] == []
        else:
            assert not is_run(command), command


def test_every_built_in_signal_is_listed():
    listed = PAGES["docs/reference/sources.md"]
    assert [n for n in signals.BUILT_IN if f"| `{n}` |" not in listed] == []


def test_the_page_of_commands_is_their_help():
    written = commands.PAGE.read_text(encoding="utf-8")
    assert written == commands.page(), "It is stale. Run `python -m docs.commands`."


def test_the_guide_puts_only_the_screens_own_words_in_bold():
    folders = ROOT / "pages", ROOT / "assets", ROOT / "dugong_core"
    files = (path for folder in folders for path in folder.rglob("*.[pj][ys]"))
    code = "".join(path.read_text(encoding="utf-8") for path in files if "vendor" not in path.parts)
    # The tutorial's numbered steps are followed in the browser.
    text = PAGES["docs/guide.md"] + PAGES["docs/tutorial.md"].partition("## 1.")[0]
    bold = re.findall(r"\*\*(.+?)\*\*", " ".join(text.split()))
    assert len(bold) > 50
    assert [words for words in bold if words not in code] == []


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", path.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in [*PAGES, "CHANGELOG.md"]:
        for link in re.findall(r"\]\((?!https:)([^)]+)\)", (ROOT / page).read_text("utf-8")):
            file, _, anchor = link.partition("#")
            target = (ROOT / page).parent / file if file else ROOT / page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append((page, link))
    assert broken == []


def test_the_pages_that_the_code_points_to_exist():
    files = [*(ROOT / "dugong_core").rglob("*.py"), *(ROOT / "benchmarks").rglob("*.py")]
    code = "".join(path.read_text("utf-8") for path in [ROOT / "pyproject.toml", *files])
    named = set(re.findall(r"docs/[\w/-]+\.md", code))
    assert named
    assert named <= set(PAGES)
