import shutil

import pytest

from dugong_core.cli import main
from dugong_core.errors import DugongError
from dugong_core.exchange.imports import ImportOptions
from dugong_core.exchange.imports.votes import read_votes
from dugong_core.project import Project
from dugong_core.project.source_files import VOTE_TABLES
from tests import lamps
from tests.clips import write_clip


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return lamps.lamp_project(tmp_path_factory.mktemp("votes"), clips=3)


@pytest.fixture
def project(original, tmp_path):
    return Project.open(shutil.copytree(original.folder, tmp_path / "copy"))


@pytest.fixture
def plan(project, tmp_path):
    def read(text, **options):
        (tmp_path / "votes.csv").write_text(text, encoding="utf-8")
        table = read_votes(tmp_path / "votes.csv")
        return project.importing.plan_votes(table, ImportOptions(**options))

    return read


def test_each_source_of_a_list_is_absent_where_it_has_no_rows(project, tmp_path):
    rows = ["c0.mp4,Reader 1,2,5,1", "c0.mp4,Reader 1,5,9,0", "c1.mp4,Reader 1,0,50,-1"]
    rows += ["c2.mp4,読影者,0,3,1"]
    path = tmp_path / "votes.csv"
    path.write_text("\n".join(["recording,source,start_frame,stop_frame,vote", *rows]), "utf-8")
    assert project.importing.import_votes(path) == ["Reader 1", "読影者"]
    path.unlink()
    project.run()
    votes = project.votes()
    assert [part.tolist() for part in votes.spans("Reader 1")] == [[2, 5], [5, 9], [1, 0]]
    assert votes.present.T.tolist() == [[True, True, False], [False, False, True]]
    assert not any(".mp4" in text for text in project.source_files.texts().values())


def test_votes_do_not_pass_to_other_content_under_the_same_name(project, plan, tmp_path):
    project.importing.apply_votes(plan("recording,vote\nc0.mp4,yes\nc1.mp4,no"))
    project.catalog.remove(["c0.mp4"])
    project.add(write_clip(tmp_path / "c0.mp4", frames=lamps.FRAMES))
    project.run()
    assert project.recordings[0].name == "c0.mp4"
    assert project.votes().present.T.tolist() == [[False, True, False]]


def test_a_readers_intervals_can_stand_for_all_that_they_watched(project, plan):
    found = plan("Video;Start (s);End (s)\nc0;0,8;1,28\nc1;;\nc9;1;2\nc2;7;8\n")
    assert [row.recording for row in found.unmatched] == ["c9", "c2"]
    [name] = project.importing.apply_votes(found, rest_votes_no=True)
    project.run()
    votes = lamps.votes_of(project.votes(), name)
    assert (votes[:2] == lamps.truth(2)).all()
    assert (votes[2] == -1).all()


def test_a_models_probabilities_for_whole_recordings_are_kept(project, plan):
    found = plan("file,probability\nc0.mp4,0.9\nc1.mp4,12%\nc2.mp4,0\n")
    [name] = project.importing.apply_votes(found)
    project.run()
    assert project.runner.definitions().sources[0].resolution == "recording"
    assert lamps.votes_of(project.votes(), name)[:, 0].tolist() == [1, 0, 0]
    assert project.votes().graded(name)[:, 1] == pytest.approx([0.9, 0.12, 0])


def test_a_reader_is_one_source_however_typed_and_a_total_is_no_vote(plan):
    found = plan("file,reader,score\nc0,Kim,0.9\nc1,KIM.,0.2\nc2,kim,0.6\nTotal,,1.7\n")
    assert {name: len(own.frames) for name, own in found.sources.items()} == {"Kim": 3}
    assert found.sources["Kim"].graded["c1.mp4"][0, 1] == pytest.approx(0.2)


def test_an_unknown_vote_must_be_explained(project, plan):
    text = "recording,frame,prediction\nc0.mp4,3,bright\nc0.mp4,4,Dark\n"
    with pytest.raises(DugongError, match=r"not this project's classes .*: 'bright'"):
        project.importing.apply_votes(plan(text))
    [votes] = plan(text, labels={"bright": "lit"}).sources.values()
    assert votes.frames["c0.mp4"][2:6].tolist() == [-1, 1, 0, -1]


def test_a_rule_without_its_votes_fails_and_says_why(project, plan):
    project.importing.apply_votes(plan("recording,vote\nc0.mp4,1\n"))
    shutil.rmtree(project.folder / VOTE_TABLES)
    with pytest.raises(DugongError, match="import the table again"):
        project.run()


@pytest.mark.parametrize("more", [[], ["--abstain=-1"]])
@pytest.mark.parametrize(
    "text",
    [
        "file,reader,vote\nc0.mp4,Kim,yes\nc1.mp4,Kim,no\n",
        "file,age,probability\nc0.mp4,1,0.9\nc1.mp4,0,0.1\n",
        "Video;Start (s);End (s)\nc0;0,8;1,28\n",
        "recording,frame,prediction\nc0.mp4,3,lit\nc0.mp4,4,dark\n",
    ],
)
def test_the_command_takes_every_table_that_the_screens_take(project, plan, tmp_path, text, more):
    [expected] = plan(text).sources.values()
    assert (expected.frames["c0.mp4"] == 1).any()
    assert main(["import", str(project.folder), str(tmp_path / "votes.csv"), "--votes", *more]) == 0
    [stored] = (project.folder / VOTE_TABLES).iterdir()
    assert stored.read_text() == expected.to_json(project.recordings)


def test_a_matrix_beside_its_truth_is_never_taken_for_a_list_of_that_truth(plan):
    text = "recording,frame,bright,label\nc0.mp4,3,1,0\nc0.mp4,4,-1,1\n"
    with pytest.raises(DugongError, match="code that abstains"):
        plan(text)
    assert list(plan(text, abstain=-1).sources) == ["bright"]
