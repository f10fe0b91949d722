"""What blind reading hides: the other readers, the model, the votes and the split."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dugong_core.data import Labels
from dugong_core.evaluation.queue import dissent
from dugong_core.label_model import majority_vote
from dugong_core.labelling import label_dataset
from dugong_core.project import Project
from dugong_core.recordings import Recording
from dugong_core.web import timeline
from dugong_core.web.review import end_model
from dugong_core.web.timeline import SPAN_HEIGHT, Lane

FEW_LABELLED = 10


def reader_lanes(project: Project, recording: Recording) -> list[Lane]:
    """Return a lane for each reader with labels on the recording, and one for what is settled.

    Where fewer than two have any, the lanes only keep their places.
    """
    expert, settings, names = project.expert, project.settings, project.readers.by_id
    if len(names) < 2:
        return []
    said = {f"reader {at}": (name, expert.by(at).of(recording.name)) for at, name in names.items()}
    said["settled"] = "Expert label", expert.of(recording.name)
    is_shared = sum(bool(marks) for _, marks in said.values()) > 2
    return [
        timeline.marks_lane(marks, recording.frames, settings.classes, settings.whole)
        | {"id": key, "title": title, "group": "Readers", "height": SPAN_HEIGHT + 3}
        if marks and (is_shared or key != "settled")
        else {"id": key, "height": 0}
        for key, (title, marks) in said.items()
    ]


def model_lanes(project: Project, recording: Recording) -> list[Lane]:
    """Return the model's lanes. That of the rules alone has no height until there is a learner."""
    one, model = project.labelling.at_once(project.index(recording.name))
    rules, has_learned = model.rules_alone(one.votes), bool(model.learner_.inputs)
    labels = label_dataset(model, one, rules=rules)
    lanes = timeline.model_lanes(labels)
    if one.question.whole:
        is_informed = has_learned or bool(one.votes.names)
        lanes = [
            lanes[1] | {"title": "Answer"} | _as_answer(labels, one.question.classes, is_informed)
        ]
    if not (has_learned and one.votes.names):
        return [*lanes, {"id": "rules", "height": 0}]
    alone = label_dataset(project.labelling.latest().untaught, one, clamp=False, rules=rules)
    lane = timeline.episode_lane("rules", "Rules alone", alone, "Compare")
    return [*lanes, lane | _as_answer(alone, one.question.classes) if one.question.whole else lane]


def vote_lanes(project: Project, recording: Recording) -> list[Lane]:
    """Return the lanes that no edit changes: the majority vote, the end model and the sources."""
    votes, lanes = project.votes().select([project.index(recording.name)]), []
    if votes.names:
        lanes.append(timeline.majority_lane(majority_vote(votes, project.prior).argmax(axis=1)))
    lanes += end_model.lanes(project, recording)
    return lanes + timeline.source_lanes(votes, project.runner.definitions().sources)


def conflicts(project: Project, recording: Recording) -> dict[str, Any]:
    votes = project.votes().select([project.index(recording.name)])
    return timeline.packed_runs((dissent(votes) > 0).astype(np.int8), lowest=1)


def measurements(project: Project, recording: Recording, signals: Sequence[str]) -> dict[str, Any]:
    """Return the lanes of the named signals, and what has not been run or has failed."""
    curves = project.runner.measure(signals, [recording]) if signals else {}
    return {
        "lanes": [
            timeline.signal_lane(key, each.get(recording.name)) for key, each in curves.items()
        ],
        "signals": [signal.name for signal in project.runner.definitions().signals],
        "stale": any(each.run_state().stale for each in project.each_question()),
        "notice": _failures(project),
    }


def side(project: Project, recording: Recording) -> dict[str, Any]:
    """Say whether this is a test patient's, and list the ids of all their recordings if so."""
    is_test = recording.name in project.split.test_recordings
    group = [each.id for each in project.recordings if is_test and each.group == recording.group]
    few = len(project.expert.marks) < min(FEW_LABELLED, len(project.recordings))
    return {"test": is_test, "tested": group, "few": few}


def _as_answer(labels: Labels, classes: Sequence[str], is_informed: bool = True) -> Lane:
    """Turn a lane of episodes into the answer to a question about the whole recording."""
    if not is_informed:
        return {
            "note": "nothing is known yet",
            "spans": timeline.spans([], [], []),
        }
    label = int(labels.labels.max())
    return {
        "spans": timeline.spans([0], [len(labels.labels)], [label]),
        "answer": f"{classes[label]} · {labels.probabilities[:, label].mean():.0%}",
        "note": "",
    }


def _failures(project: Project) -> str:
    """Name a source that failed. Its message can quote a report, so it is no part of the page."""
    failures = [
        failure for each in project.each_question() for failure in each.source_files.failures()
    ]
    if failures:
        return f"Left out of the labels until it is fixed on the Sources screen: {failures[0]}"
    state = project.run_state()
    return state.unmeasured_notice if state.unmeasured else ""
