import numpy as np
import pytest

from dugong_core.data.expert import UNREVIEWED, UNSURE
from dugong_core.errors import DugongError
from dugong_core.evaluation import gallery
from dugong_core.project import labelling
from dugong_core.web import prior, review
from tests.project.traces import EPISODE, FRAMES, spans_of, start_afresh, write_traces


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


@pytest.mark.parametrize("queue", ["teaching", "uncertainty", "conflict", "random"])
def test_what_has_been_reviewed_leaves_the_queue(project, queue):
    first, second, third, fourth, *_ = queued(project, queue)
    project.review.label_whole(first, 0)
    project.review.label_whole(second, UNSURE)
    project.expert.label_span(third, 0, 1, 0)
    project.review.label_whole(fourth, 1)
    project.split.assign({third: "dev"})
    assert {first, second, third, fourth} & set(queued(project, queue)) == {third}


def test_the_model_is_held_against_dev_patients_only(project):
    for name in ("t0.csv", "t1.csv", "t3.csv"):
        project.review.label_whole(name, 0)
    project.split.assign({"t0.csv": "dev", "t1.csv": "dev", "t3.csv": "test"})
    assert queued(project, "disagreement") == ["t1.csv"]


def teach_a_longer_episode(project, sides):
    """Say that the finding starts ten frames before the sources see it."""
    for name in sides:
        project.review.label_span(name, EPISODE[0] - 10, EPISODE[1], 1)
        project.review.label_rest(name, 0, FRAMES)
    project.split.assign(sides)


def test_no_key_or_slider_runs_the_learner(project, monkeypatch):
    project.model()
    with monkeypatch.context() as patched:
        patched.setattr(labelling, "teach", lambda *_: pytest.fail("It waited for the learner."))
        teach_a_longer_episode(project, {"t1.csv": "dev", "t3.csv": "dev"})
        review.open_recording(project, "t1.csv")
        review.labels(project, "t1.csv")
        assert review.why(project, "t1.csv", 25)["clamped"]
        review.alike(project, "t1.csv", 25)
        assert review.queue(project, "teaching", at_once=True)["entries"]
        change = {"name": "prevalence", "value": 0.2}
        prior.preview(project, "t1.csv", change)
        prior.prior_form(project, "t1.csv", change)
        prior.save(project, "a slider", "change", **change)
    final = project.labels([project.index("t5.csv")])
    assert prior.preview(project, "t5.csv", None)["lanes"] == prior.model_lanes(final)
    assert review.labels(project, "t5.csv")["questions"][0]["lanes"][:2] == prior.model_lanes(final)


def test_a_lesson_counts_the_unreviewed_frames_that_changed_and_queues_them(project):
    since, before = project.review.lesson().revision, project.labels().labels
    teach_a_longer_episode(project, {"t1.csv": "dev"})
    project.review.lesson(since)
    teach_a_longer_episode(project, {"t3.csv": "dev"})
    lesson, dataset = project.review.lesson(since), project.dataset()
    changed = (project.labels().labels != before) & dataset.unreviewed
    assert lesson.frames == changed.sum() > 0
    queued_frames = np.zeros_like(changed)
    for entry in project.review.queue("changed"):
        dataset.layout.split(queued_frames)[entry.recording][entry.start : entry.stop] = True
    assert (queued_frames == changed).all()
    project.update_settings(prior={"prevalence": 0.4})
    assert project.review.lesson(lesson.revision).frames is None


def test_test_patients_reach_neither_the_teaching_queue_nor_the_moments_alike(project):
    teach_a_longer_episode(project, {"t1.csv": "dev", "t3.csv": "dev"})
    project.split.assign({"t5.csv": "test"})
    seen = []
    for label in (0, 1):
        project.review.label_span("t5.csv", 20, 30, label)
        seen.append((project.review.queue("teaching"), project.review.most_alike("t5.csv", 40)))
        assert "t5.csv" not in queued(project, "teaching")
    assert seen[0] == seen[1]
    alike = seen[0][1]
    assert {moment.recording.name for moment in alike} == {"t1.csv", "t3.csv"}
    assert [moment.label for moment in alike[:2]] == [1, 1]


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
