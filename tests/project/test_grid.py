import pytest

from dugong_core.data.expert import UNREVIEWED, UNSURE
from dugong_core.errors import DugongError
from dugong_core.project import Project
from dugong_core.recordings import probe_file, read_frames
from dugong_core.recordings.playback import excerpts
from dugong_core.web.review.grid import accept, page, take_back
from tests import lamps
from tests.clips import frame_number, write_clip


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    project = lamps.lamp_project(tmp_path_factory.mktemp("grid"))
    project.source_files.save("glow.py", lamps.frame_source("glow", "lit"), None)
    project.run()
    return project


@pytest.fixture
def project(made):
    yield made
    for reader in made.readers.by_id:
        while made.expert.by(reader).undo():
            pass


def save(project, tiles, changes={}, **details):  # noqa: B006
    answers = [tile | {"label": changes.get(at, tile["label"])} for at, tile in enumerate(tiles)]
    receipt = f"{project.expert.revision} {changes}"
    return accept(project, receipt, answers, **details)["step"]


def said(project):
    marks = project.expert.marks
    return {name: (own.somewhere, [mark[:3] for mark in own.spans]) for name, own in marks.items()}


def test_a_page_of_clips_is_one_step_and_leaves_the_queue(project):
    tiles = page(project, "all", 4)["tiles"]
    assert [(tile["label"], tile["by"]) for tile in tiles] == [(1, "model"), (0, "model")] * 2
    step = save(project, tiles, {2: 0, 3: UNSURE})
    clear = UNREVIEWED, [(0, lamps.FRAMES, 0)]
    assert said(project) == {
        "c0.mp4": (1, []),
        "c1.mp4": clear,
        "c2.mp4": clear,
        "c3.mp4": (-2, []),
    }
    assert [tile["name"] for tile in page(project, "all", 4)["tiles"]] == ["c4.mp4", "c5.mp4"]
    take_back(project, "undo", step)
    assert not project.expert.marks


def test_a_page_is_not_taken_back_over_a_later_change_or_saved_twice(project):
    answers = page(project, "all", 2)["tiles"]
    step = accept(project, "sent twice", answers)["step"]
    project.expert.label_span("c1.mp4", 0, 5, 1)
    before = said(project)
    accept(project, "sent twice", answers)
    with pytest.raises(DugongError, match="not your last change"):
        take_back(project, "too late", step)
    assert said(project) == before


def test_a_label_from_another_tab_outranks_a_page_that_was_made_before_it(project):
    tiles = page(project, "all", 2)["tiles"]
    project.expert.label_span("c1.mp4", 3, 9, 1)
    save(project, tiles)
    assert said(project) == {"c0.mp4": (1, []), "c1.mp4": (UNREVIEWED, [(3, 9, 1)])}


def test_episodes_are_labelled_on_their_frames_and_never_count_as_random(project):
    tiles = page(project, "random", 12, episodes=True)["tiles"]
    tiles.sort(key=lambda tile: tile["name"])
    save(project, tiles, {1: 0})
    lit = lamps.LIT.start, lamps.LIT.stop
    assert said(project) == {
        f"c{clip}.mp4": (UNREVIEWED, [(*lit, label)]) for clip, label in ((0, 1), (2, 0), (4, 1))
    }
    assert {own.spans[0].origin for own in project.expert.marks.values()} == {"manual"}
    assert not page(project, "all", 12, episodes=True)["tiles"]


def test_accepting_keeps_the_frames_that_the_reader_had_placed(project):
    project.expert.label_span("c1.mp4", 3, 9, 1)
    project.expert.label_span("c3.mp4", 3, 9, UNSURE)
    tiles = page(project, "all", 12)["tiles"]
    assert (tiles[1]["label"], tiles[1]["by"]) == (1, "you")
    save(project, tiles)
    assert said(project)["c1.mp4"] == (1, [(3, 9, 1)])
    assert said(project)["c3.mp4"][1] == [(0, 3, 0), (3, 9, UNSURE), (9, lamps.FRAMES, 0)]


def test_a_blind_reader_gets_no_proposal_and_their_disagreements_are_settled(project):
    save(project, page(project, "all", 12)["tiles"])
    blind = {"sight": "own", "reader": project.readers.add("Bo")}
    tiles = page(project, "random", 12, **blind)["tiles"]
    assert {(tile["label"], tile["by"], tile["origin"]) for tile in tiles} == {(0, "", "random")}
    for asked in ({"queue": "uncertainty"}, {"queue": "all", "episodes": True}):
        with pytest.raises(DugongError, match="hidden"):
            page(project, size=12, **asked, **blind)
    save(project, tiles, **blind)
    assert all(own.spans[0].blind for own in project.expert.by("Bo").marks.values())

    disputed = page(project, "disagreements", 12, sight="readers")
    assert [[label for _, label in tile["said"]] for tile in disputed["tiles"]] == [[1, 0]] * 3
    save(project, disputed["tiles"], {0: 1, 1: 1, 2: 0}, settles=disputed["settles"])
    assert not project.expert.disagreements()
    assert [project.expert.of(f"c{clip}.mp4").highest() for clip in (0, 2, 4)] == [1, 1, 0]


@pytest.fixture
def walk(tmp_path):
    rows = "".join(f"{at / 10},{at % 7}\n" for at in range(1500))
    (tmp_path / "walk.csv").write_text(f"time,x\n{rows}")
    project = Project.create(tmp_path / "project", classes=["background", "trip", "fall"])
    project.add([tmp_path / "walk.csv"])
    return project


def test_changing_one_stretch_to_a_finding_keeps_the_labels_of_the_others(walk):
    save(walk, page(walk, "all", 12, sight="own")["tiles"])
    stretches = page(walk, "all", 12, recordings=[walk.recordings[0].id], sight="own")["tiles"]
    save(walk, stretches, {0: 2})
    rest = stretches[1]["span"][0], walk.recordings[0].frames, 0
    assert said(walk) == {"walk.csv": (2, [rest])}


def test_a_second_finding_in_another_stretch_does_not_silently_replace_the_first(walk):
    with pytest.raises(DugongError, match="“trip” and “fall”"):
        save(walk, page(walk, "all", 12, sight="own")["tiles"], {0: 1, 1: 2})
    assert not walk.expert.marks


def test_a_trace_is_cut_into_stretches_and_a_note_shows_its_words(walk, tmp_path):
    project = walk
    (tmp_path / "note.txt").write_text("No murmur was heard.")
    project.add([tmp_path / "note.txt"])
    note, *stretches = page(project, "all", 12, sight="own")["tiles"]
    assert note["text"][1] == "No murmur was heard."
    assert len(stretches) > 1
    assert all(tile["lanes"] for tile in stretches)
    save(project, stretches, {0: 1}, sight="own")
    rest = stretches[1]["span"][0], project.recording("walk.csv").frames, 0
    assert said(project) == {"walk.csv": (1, [rest])}


def test_an_excerpt_holds_just_its_frames(tmp_path):
    (recording,) = probe_file(write_clip(tmp_path / "clip.mp4"))
    (cut,) = probe_file(excerpts.excerpt(recording, tmp_path, 7, 19))
    assert [frame_number(each.gray) for each in read_frames(cut)] == list(range(7, 19))
    assert cut.frame_rate == pytest.approx(recording.frame_rate)
