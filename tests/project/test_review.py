import pytest

from dugong_core.data.expert import UNREVIEWED, UNSURE
from dugong_core.errors import DugongError
from dugong_core.evaluation import gallery
from tests.project.traces import FRAMES, spans_of, start_afresh, write_traces


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    return write_traces(tmp_path_factory.mktemp("traces"))


@pytest.fixture
def project(traces):
    return start_afresh(traces)


def queued(project, queue):
    return [project.recordings[stop.recording].name for stop in project.review.queue(queue)]


def test_a_receipt_is_kept_with_its_edit_or_not_at_all(project):
    def fail_after_editing():
        with project.review.once("a"):
            project.expert.label_span("t0.csv", 0, 5, 1)
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        fail_after_editing()
    assert spans_of(project, "t0.csv") == []
    for expected in (True, False, False):
        with project.review.once("a") as new:
            assert new is expected


@pytest.mark.parametrize(
    ("edge", "to", "expected"),
    [
        (10, 5, [(5, 20, 1), (20, 30, 0)]),
        (10, 15, [(15, 20, 1), (20, 30, 0)]),
        (20, 15, [(10, 15, 1), (15, 30, 0)]),
        (20, 40, [(10, 40, 1)]),
        (30, FRAMES, [(10, 20, 1), (20, FRAMES, 0)]),
    ],
)
def test_a_moved_edge_takes_its_label_along(project, edge, to, expected):
    project.expert.label_span("t0.csv", 10, 20, 1)
    project.expert.label_span("t0.csv", 20, 30, 0)
    project.review.move_edge("t0.csv", edge, to)
    assert spans_of(project, "t0.csv") == expected
    with pytest.raises(DugongError, match="has frames 0 to 79"):
        project.review.move_edge("t0.csv", edge, FRAMES + 1)


def test_the_rest_spares_labelled_and_unsure_frames_and_is_one_step(project):
    project.expert.label_span("t0.csv", 10, 20, UNSURE)
    project.review.label_rest("t0.csv", 5, 40)
    assert spans_of(project, "t0.csv") == [(5, 10, 0), (10, 20, UNSURE), (20, 40, 0)]
    project.expert.undo()
    assert spans_of(project, "t0.csv") == [(10, 20, UNSURE)]


@pytest.mark.parametrize(
    ("edit", "details"),
    [("label_rest", (0, FRAMES)), ("label_span", (10, FRAMES, 0)), ("move_edge", (10, FRAMES))],
)
def test_no_edit_of_frames_takes_a_finding_somewhere_away(project, edit, details):
    project.review.label_span("t0.csv", 0, 10, 0)
    project.review.label_whole("t0.csv", 1)
    before = project.expert.of("t0.csv")
    with pytest.raises(DugongError, match="contradicts your"):
        getattr(project.review, edit)("t0.csv", *details)
    assert project.expert.of("t0.csv") == before


def test_taking_back_a_whole_label_leaves_the_frames(project):
    project.expert.label_span("t0.csv", 10, 20, 1)
    project.review.label_whole("t0.csv", 1)
    project.review.label_whole("t0.csv", UNREVIEWED)
    assert project.expert.of("t0.csv").somewhere == UNREVIEWED
    assert spans_of(project, "t0.csv") == [(10, 20, 1)]


@pytest.mark.parametrize("queue", ["uncertainty", "conflict", "random"])
def test_what_has_been_reviewed_leaves_the_queue(project, queue):
    first, second, third, fourth, *_ = queued(project, queue)
    project.review.label_whole(first, 0)
    project.review.label_whole(second, UNSURE)
    project.expert.label_span(third, 0, 1, 0)
    project.review.label_whole(fourth, 1)
    assert {first, second, third, fourth} & set(queued(project, queue)) == {third}


def test_the_model_is_held_against_dev_patients_only(project):
    for name in ("t0.csv", "t1.csv", "t3.csv"):
        project.review.label_whole(name, 0)
    project.split.assign({"t0.csv": "dev", "t1.csv": "dev", "t3.csv": "test"})
    assert queued(project, "disagreement") == ["t1.csv"]


def test_the_gallery_filters_and_sorts(project):
    project.expert.label_span("t3.csv", 0, 1, 0)
    table = gallery.results(project.dataset(), project.labels())

    def names(**options):
        return gallery.narrowed(table, **options)[gallery.NAME].tolist()

    episodes = {gallery.EPISODES: (1, 9)}
    assert names(search=".CSV", keep=episodes, descending=True) == ["t5.csv", "t3.csv", "t1.csv"]
    assert names(keep={gallery.REVIEWED: ["partly"]}) == ["t3.csv"]
    assert names(search="(", keep=episodes) == []
    assert set(names(sort=gallery.PROBABILITY)[-3:]) == {"t1.csv", "t3.csv", "t5.csv"}
