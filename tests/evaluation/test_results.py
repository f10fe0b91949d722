from dataclasses import replace

import numpy as np
import pytest

from dugong_core.data import Dataset, Labels, Question, Votes
from dugong_core.data.expert import UNSURE, Mark, Marks
from dugong_core.data.layout import runs
from dugong_core.evaluation import result_text
from dugong_core.evaluation.queue import Stretches
from dugong_core.evaluation.results import Results
from dugong_core.evaluation.strips import draw_strips
from dugong_core.recordings import Recording

EVENTS = Question(("background", "fall"))
SCORE = Question(("1", "2", "3"), ordered=True, whole=True)


def study(patients=30, each=2, frames=10, question=EVENTS):
    """Recordings at one frame a second. One of 200 frames is two entries of the random queue."""
    owners = np.arange(patients).repeat(each)
    recordings = [
        Recording(f"r{at}", "video", "video", (), "", np.arange(frames), frames, patient=f"p{own}")
        for at, own in enumerate(owners)
    ]
    silent, lengths = np.full((frames * len(owners), 1), -1), [frames] * len(owners)
    votes = Votes.from_matrix(silent, lengths, len(question.classes), patients=owners)
    return Dataset.of(question, recordings, votes, {}, ())


def painted(dataset, at, *marks):
    own = list(dataset.marks)
    for mark in marks:
        own[at] = own[at].painted(mark, dataset.recordings[at].frames)
    return replace(dataset, marks=tuple(own))


def read(dataset, truth, places, origin):
    for at in places:
        spans = np.column_stack(runs(truth[at])).tolist()
        dataset = painted(dataset, at, *(Mark(*span, origin) for span in spans))
    return dataset


def queue(dataset):
    return Stretches.of(dataset.recordings).shuffled(dataset.recordings, dataset.unreviewed, 100)


def queued(dataset, count):
    return [entry.recording for entry in queue(dataset)[:count]]


def results_of(dataset, guess=0):
    """The model is sure of `guess`, which is a class or (recordings, frames) of them."""
    layout = dataset.layout
    labels = np.broadcast_to(guess, (len(layout.lengths), layout.lengths[0])).ravel()
    chances = np.eye(len(dataset.question.classes))[labels]
    anywhere = layout.per_recording(labels > 0, np.logical_or) * 1.0
    model = Labels(chances, np.ones(len(labels), np.int8), anywhere)
    return Results.of(dataset, model, [(dataset.places, model)])


def by_name(figures):
    return {figure.measure.name: figure for figure in figures}


@pytest.fixture
def truth():
    """The first recording of every third patient has falls of 2 and 3 seconds."""
    labels = np.zeros((60, 10), int)
    labels[::6, :2] = labels[::6, 5:8] = 1
    return labels


def test_a_project_labelled_in_full_gives_its_own_figures_with_intervals(truth):
    results = results_of(read(study(), truth, range(60), "import"), guess=1)
    assert {
        name: f.estimate.value for name, f in by_name(results.overall).items()
    } == pytest.approx(
        {
            "share_of_patients": 1 / 3,
            "share_of_recordings": 1 / 6,
            "share_of_time": 1 / 12,
            "episodes_per_hour": 120,
            "episode_seconds": 2.5,
        }
    )
    assert {figure.method for figure in results.overall} == {"all labelled"}
    assert all(f.estimate.low < f.estimate.value < f.estimate.high for f in results.overall)
    assert not result_text.advice(results)


@pytest.mark.parametrize("origin", ["manual", "import", "uncertainty", "teaching", "assigned"])
def test_labels_from_elsewhere_check_nothing(truth, origin):
    results = results_of(read(study(), truth, queued(study(), 40), origin), guess=1)
    assert {figure.method for figure in results.overall} == {"unchecked"}
    assert np.array_equal(results.main.estimate, [1, np.nan, np.nan], equal_nan=True)
    assert "label the random sample" in result_text.advice(results)


def test_the_random_queue_corrects_a_model_that_sees_falls_everywhere(truth):
    results = results_of(read(study(), truth, queued(study(), 30), "random"), guess=1)
    assert results.main.uncorrected == 1
    assert results.main.estimate.low < 1 / 12 < results.main.estimate.high < 0.3
    assert {figure.checked_patients for figure in results.overall[:4]} == {15}
    assert not result_text.cautions(results)


def test_findings_that_were_labelled_first_keep_their_place_in_the_sample(truth):
    picked = read(study(), truth, range(0, 60, 6), "manual")
    sample = results_of(read(picked, truth, queued(picked, 25), "random")).sample
    first = queued(study(), sample.is_drawn.sum())
    assert sorted(first) == np.flatnonzero(sample.is_drawn).tolist()
    assert truth[first].any()


def test_a_label_that_runs_past_its_entry_adds_nothing_to_the_sample():
    dataset = study(patients=3, each=1, frames=3000)
    entry = queue(dataset)[0]
    sample = results_of(painted(dataset, entry.recording, Mark(0, 3000, 0, "random"))).sample
    assert sample.is_drawn[Stretches.of(dataset.recordings).random_order(dataset.recordings)[0]]
    assert (sample.is_complete.sum(), sample.skipped) == (30, 0)
    assert sample.is_drawn.sum() <= 3


def test_long_patients_give_a_share_of_time_but_not_of_patients():
    dataset = study(patients=6, each=1, frames=3000)
    for at, start, stop, *_ in queue(dataset)[:30]:
        marks = Mark(start, stop, 0, "random"), Mark(start, start + 10 * at, 1, "random")
        dataset = painted(dataset, at, *marks)
    results = results_of(dataset)
    assert results.main.estimate.low < 0.25 < results.main.estimate.high
    assert results.overall_of("patients").method == "unchecked"


def test_skipped_entries_are_counted(truth):
    results = results_of(read(study(), truth, queued(study(), 30)[4:], "random"))
    assert "4 recordings with no label" in result_text.cautions(results)[0]


def test_findings_with_no_frames_check_the_patients_but_not_the_time(truth):
    drawn, dataset = queued(study(), 30), study()
    marks = list(dataset.marks)
    for at in drawn:
        marks[at] = Marks().with_whole(int(at % 2), 10, "random")
    results = results_of(replace(dataset, marks=tuple(marks)))
    assert results.overall_of("recordings").estimate.value == 0.5
    assert results.main.method == "unchecked"


def test_unsure_frames_count_for_nothing(truth):
    dataset = read(study(), truth, range(60), "import")
    for at in range(1, 60, 2):
        dataset = painted(dataset, at, Mark(0, 10, UNSURE))
    results = results_of(dataset, guess=1)
    assert results.main.estimate.value == pytest.approx(1 / 6)
    assert "50.0% is unsure" in result_text.cautions(results)[0]


def test_a_group_with_no_checked_patients_and_its_difference_are_unchecked(truth):
    drawn = queued(study(), 20)
    results = results_of(read(study(), truth, drawn, "random"), guess=1)
    groups = {"a": np.array(drawn), "=b": np.setdiff1d(range(60), drawn)}
    columns = result_text.with_differences(results.by_group(groups))
    methods = {name: figures[0].method for name, figures in columns.items()}
    assert methods == {"a": "all labelled", "=b": "unchecked", "=b minus a": "unchecked"}
    table = result_text.results_csv(result_text.result_rows("fall", "site", columns))
    assert "\nfall,'=b,share_of_time,1.0,,,unchecked,site,1.0,20,0\n" in table


def test_a_difference_is_that_of_the_figures_shown_when_only_one_is_corrected(truth):
    drawn = queued(study(), 20)
    results = results_of(read(study(), truth, drawn, "random"), guess=1)
    rest = np.setdiff1d(range(60), drawn)
    groups = results.by_group({"a": np.union1d(drawn, rest[:20]), "b": rest[20:]})
    first, second = (by_name(groups[name])["share_of_time"] for name in "ab")
    assert first.estimate.value != pytest.approx(first.uncorrected)
    difference = second.minus(first)
    assert difference.method == "unchecked"
    assert difference.estimate.value == second.estimate.value - first.estimate.value


def test_a_score_has_a_mean_and_a_share_for_each_grade():
    dataset = study(question=SCORE)
    marks = tuple(Marks().with_whole(at % 3, 10) for at in range(60))
    figures = by_name(results_of(replace(dataset, marks=marks)).overall)
    assert "share_of_time" not in figures
    assert figures["mean_score"].estimate == pytest.approx((2, 1.8, 2.2), abs=0.06)
    assert figures["share_of_recordings: 3"].estimate.value == pytest.approx(1 / 3)
    assert figures["share_of_patients: 3"].estimate.value == pytest.approx(2 / 3)


def test_the_advised_labels_about_halve_the_interval():
    truth = (np.arange(10) < np.random.default_rng(0).integers(11, size=(400, 1))) * 1
    blank = study(patients=400, each=1)
    first = results_of(read(blank, truth, queued(blank, 20), "random"))
    more, _ = first.more_to_halve()
    later = results_of(read(blank, truth, queued(blank, 20 + more), "random"))
    assert later.main.corrected.width / first.main.corrected.width == pytest.approx(0.5, abs=0.1)
    assert f"About {more} more recordings" in result_text.advice(first)

    few = results_of(read(study(30, 1), truth, queued(study(30, 1), 20), "random"))
    assert "needs more patients" in result_text.advice(few)


def test_a_strip_shows_an_episode_of_one_frame():
    guess = np.zeros((1, 5000), int)
    guess[0, 2501] = 1
    assert "left:50.00%" in draw_strips(results_of(study(1, 1, 5000), guess), [[0]])
