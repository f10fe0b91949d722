import shutil
import zipfile

import numpy as np
import pytest

from dugong_core import DugongError, Prior, Project
from dugong_core.cli import main
from dugong_core.engine import dispatch, frame_buffer
from dugong_core.exchange import ExportOptions
from dugong_core.project.downloads import prepare_all
from dugong_core.project.source_files import UnsavedDraft
from dugong_core.recordings import read_frames, write_video
from tests.project.traces import write_traces

RULE = """
from dugong_core import frame_source

@frame_source{}
def {}(frame):
    return {}
"""


def rule(name, question=None, vote="bool(frame.samples('y').mean() > 0.5)"):
    return RULE.format(f"(question={question!r})" if question else "", name, vote)


@pytest.fixture(scope="module")
def original(tmp_path_factory, user_home):
    """A project whose first question has four sources that name none, and a score with one."""
    project = write_traces(tmp_path_factory.mktemp("questions"), ("background", "fall"))
    score = project.define_question("a/b", ["0", "1", "2"], ordered=True, whole=True)
    score.source_files.save("grade.py", rule("grade", vote="'2'"), None)
    project.run()
    return project


@pytest.fixture
def project(original, tmp_path):
    return Project.open(shutil.copytree(original.folder, tmp_path / "copy"))


def test_each_question_has_its_own_sources_and_classes(original):
    score = original.for_question("A/B")
    assert original.questions == score.questions == ("fall", "a/b")
    assert score is original.for_question_id(1)
    assert original.votes().names == ("high_x", "high_y", "high_z", "peak")
    assert (score.votes().names, score.votes().classes) == (("grade",), 3)
    assert [list(each.source_files.texts()) for each in (original, score)] == [
        ["levels.py"],
        ["grade.py"],
    ]
    assert (score.question.ordered, score.question.whole) == (True, True)
    assert score.training.model_path != original.training.model_path
    with pytest.raises(DugongError, match=r"no question “x”\. It has “fall”, “a/b”"):
        original.for_question("x")


def test_editing_one_question_leaves_the_other_as_it_was(project):
    project.run()
    key, model, score = project.labelling.key, project.model(), project.for_question("a/b")
    score.source_files.save("other.py", rule("high_x", vote="1 / 0"), None)
    score.source_files.switch("grade", on=False)
    score.set_prior(Prior(prevalence=[0.5, 0.3, 0.2]))
    score.name_classes(["none", "mild", "severe"])
    assert not project.run_state().stale
    project.run()
    assert project.labelling.key == key
    assert project.model() is model
    assert [each.file for each in score.source_files.failures()] == ["other.py"]


def test_a_source_must_tell_its_question_among_several(project):
    (project.sources_folder / "new.py").write_text(rule("lost") + rule("wrong", "falls"))
    lost, wrong = map(str, project.runner.definitions().errors)
    assert 'Add question="fall" or question="a/b"' in lost
    assert "no question “falls”" in wrong
    score = project.for_question("a/b")
    score.source_files.save("new.py", rule("lost"), score.source_files.texts()["new.py"])
    assert score.source_names() == ("grade", "lost")


def test_a_file_that_cannot_be_loaded_stops_only_its_own_questions(project):
    score = project.for_question("a/b")
    score.source_files.save("broken.py", "def f(:", None)
    assert score.source_files.failures()
    project.run()
    project.source_files.save("mine.py", "import broken", None)
    assert [failure.file for failure in project.source_files.failures()] == ["broken.py"]
    project.source_files.save("mine.py", None, "import broken")
    score.source_files.save("broken.py", rule("named", "fall") + "def f(:", "def f(:")
    assert project.source_files.failures()


def test_renaming_and_removing_lose_nothing(project):
    (project.sources_folder / "new.py").write_text(rule("named", "fall"))
    editor, sources = project.question_editor, project.source_names()
    project.expert.label_span("t1.csv", 30, 50, 1)
    editor.rename(0, "stumble")
    assert "named" in sources
    assert project.source_names() == sources
    with pytest.raises(DugongError, match=r"new\.py still says"):
        project.define_question("fall")

    editor.remove(0)
    left = Project.open(project.folder)
    assert (left.questions, left.source_names()) == (("a/b",), ("grade",))
    assert not left.runner.definitions().errors
    with pytest.raises(DugongError, match="at least one question"):
        editor.remove(1)
    back = left.define_question("stumble")
    assert (back.source_names(), list(back.expert.marks)) == (sources, ["t1.csv"])


def test_a_snapshot_and_a_draft_belong_to_one_question(project):
    score = project.for_question("a/b")
    project.run()
    project.snapshots.take("first")
    project.source_files.save("mine.py", "", None)
    score.source_files.save("later.py", "# Later", None)
    score.source_files.keep_draft("typed.py", UnsavedDraft("# Typed", None), None)
    assert (project.source_files.drafted(), score.source_files.drafted()) == ([], ["typed.py"])
    assert not score.snapshots.times()
    project.snapshots.restore("first")
    assert list(project.source_files.all_texts()) == ["grade.py", "later.py", "levels.py"]


def test_commands_write_a_folder_for_each_question(project, tmp_path):
    assert main(["label", str(project.folder), "--out", str(tmp_path / "all")]) == 0
    assert sorted(path.parent.name for path in tmp_path.glob("all/*/frames.csv")) == ["a_b", "fall"]
    assert main(["label", str(project.folder), f"--out={tmp_path}/one", "--question=fall"]) == 0
    alone, among = (tmp_path / name / "frames.csv" for name in ("one", "all/fall"))
    assert alone.read_bytes() == among.read_bytes()
    bundle, _ = prepare_all(project, dict.fromkeys(project.each_question(), ExportOptions()))
    with zipfile.ZipFile(bundle) as packed:
        assert packed.read("fall/frames.csv") == alone.read_bytes()
        assert "a_b/frames.csv" in packed.namelist()


def test_the_first_question_gives_way_only_while_it_has_no_name_and_no_use(tmp_path):
    project = Project.create(tmp_path)
    assert main(["question", str(tmp_path), "B-lines"]) == 0
    assert (project.questions, project.settings.classes) == (
        ("B-lines",),
        ("background", "B-lines"),
    )
    assert main(["question", str(tmp_path), "severity", "--classes", "0", "1", "--ordered"]) == 0
    assert main(["question", str(tmp_path), "severity", "--whole"]) == 0
    score = project.for_question("severity").settings
    assert (score.question_id, score.classes, score.ordered, score.whole) == (1, ("0", "1"), 1, 1)


@pytest.mark.parametrize("name", [" ", "a\nb", "x" * 61, "A?B"])
def test_a_name_that_could_not_have_its_own_folder_is_refused(tmp_path, name):
    project = Project.create(tmp_path).define_question("a/b")
    with pytest.raises(DugongError):
        project.define_question(name)
    assert project.questions == ("a/b",)


def test_questions_can_be_added_by_hand(tmp_path):
    path = tmp_path / "dugong.toml"
    text = 'format = 1\nclasses = ["no", "fall"]\n[prior]\nprevalence = 0.1\n[questions.B-lines]\n'
    path.write_text(text)
    with pytest.raises(DugongError, match="Give it the line: question_id = 1"):
        Project.open(tmp_path)
    path.write_text(text + "question_id = 1\nwhole = true\n")
    Project.open(tmp_path).for_question("B-lines").update_settings(description="Lungs")
    path.write_text('disabled = ["late"]\n' + path.read_text())
    first, second = (each.settings for each in Project.open(tmp_path).each_question())
    assert (first.name, first.prior, first.disabled) == ("fall", {"prevalence": 0.1}, ("late",))
    assert (second.classes, second.prior, second.whole) == (("background", "B-lines"), {}, True)
    assert first.description == second.description == "Lungs"


def test_one_run_decodes_and_measures_once_for_all_questions(tmp_path, monkeypatch):
    def run_here(function, items, **_):
        yield from enumerate(map(function, items))

    decoded = []
    monkeypatch.setattr(
        frame_buffer, "read_frames", lambda r, start: decoded.append(r) or read_frames(r, start)
    )
    monkeypatch.setattr(dispatch, "run_tasks", run_here)
    write_video(tmp_path / "a.mp4", np.zeros((6, 32, 32, 3), np.uint8), 10)
    first = Project.create(tmp_path).define_question("A")
    second = first.define_question("B", ["x", "y", "z"])
    (first.sources_folder / "both.py").write_text(
        "from dugong_core import signal\n@signal\ndef level(frame):\n"
        "    print(end='.', file=open('calls', 'a'), flush=True)\n    return frame.gray.mean()\n"
        + rule("dark", "A", "level(frame) < 9")
        + rule("dark", "B", "'z' if level(frame) < 9 else 'x'")
    )
    first.add(tmp_path / "a.mp4")
    first.run()
    assert (len(decoded), (tmp_path / "calls").read_text()) == (1, "." * 6)
    assert [set(each.votes().on_frames()[:, 0]) for each in (first, second)] == [{1}, {2}]
