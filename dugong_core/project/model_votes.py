"""A trained end model's probabilities, as the votes of a source."""

from collections.abc import Sequence
from pathlib import Path

from dugong_core.end_model.fingerprints import recognised
from dugong_core.errors import DugongError
from dugong_core.exchange.imports.plan import Unmatched
from dugong_core.exchange.imports.votes import ImportedVotes, VotePlan
from dugong_core.progress import Progress, silent
from dugong_core.recordings import Problem, Recording, gap_frames
from dugong_core.wording import count

MODEL_SUFFIX = ".dugong"


def plan_model_votes(
    path: Path,
    recordings: Sequence[Recording],
    classes: Sequence[str],
    progress: Progress = silent,
    question: str | None = None,
) -> VotePlan:
    """Run a model on the recordings, and plan one source that repeats its probabilities.

    It gets no vote on a patient whom it learned from. There it would only repeat their labels,
    which would flatter it and every score, on whichever side of the split they are or come to be.

    Args:
        question: Whose model to take, if the file answers several.
    """
    progress("Loading the model", 0, 0)
    from dugong_core.end_model import EndModel
    from dugong_core.end_model.prediction import predict_all

    model = EndModel.load(path, question=question)
    order, plan = _class_order(path.name, model.classes, classes), VotePlan()
    if "fingerprints" not in model.summary:
        raise DugongError(
            f"{path.name} is from an earlier version, which did not note what it learned from, so "
            "test patients could leak through it. Train it again."
        )
    taught = {each.group for each in recognised(model.summary["fingerprints"], recordings)}
    new = [each for each in recordings if each.group not in taught]
    if taught:
        plan.notes.append(
            f"The model learned from {count(len(taught), 'patient')} of this project, and does "
            "not vote on them."
        )
    if model.classes[1] != classes[1] and len(classes) == 2:
        plan.notes.append(f"The model's “{model.classes[1]}” is read as “{classes[1]}”.")
    if taught and not new:
        raise DugongError(
            f"{path.name} learned from every patient here, so it could only repeat their labels. "
            "Add new patients first."
        )
    votes = ImportedVotes(whole_recording=model.loss == "recordings")
    refusals: list[str] = []
    for recording, result in zip(new, predict_all(model, new, progress), strict=True):
        if isinstance(result, Problem):
            plan.unmatched.append(Unmatched(path.name, recording.name, result.message.rstrip(".")))
        else:
            answered = ~(gap_frames(recording) | result.unlike)
            votes.put_probabilities(recording, result.probabilities[:, order] * answered[:, None])
            if result.unlike.any():
                refusals.append(result.refusal(recording.name))
    if refusals:
        others = f" So it is with {len(refusals) - 1:,} more." if refusals[1:] else ""
        plan.notes.append(refusals[0] + others)
    if votes.frames:
        plan.sources[path.stem] = votes
    return plan


def _class_order(file: str, theirs: Sequence[str], ours: Sequence[str]) -> list[int]:
    """Return the model's number for each of our classes. Two need not have the same names."""
    if len(theirs) == len(ours) == 2:
        return [0, 1]
    names = [name.casefold() for name in theirs]
    if sorted(names[1:]) != sorted(name.casefold() for name in ours[1:]):
        raise DugongError(
            f"{file} finds {', '.join(theirs[1:])}, but this question's findings are "
            f"{', '.join(ours[1:])}. Give them the same names, or choose another model."
        )
    return [0, *(names.index(name.casefold(), 1) for name in ours[1:])]
