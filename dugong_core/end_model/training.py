"""From examples to a trained end model: the quick one, the network, and the choice between them."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dugong_core.end_model.encoders import encoder_for
from dugong_core.end_model.fingerprints import fingerprints_of
from dugong_core.end_model.left_out import LeftOutAnswers
from dugong_core.end_model.model import EndModel
from dugong_core.end_model.network import Network, choose_device
from dugong_core.end_model.quick import fit_quick
from dugong_core.end_model.settings import Example, Round, Settings, choose_rate, models_for
from dugong_core.end_model.targets import Targets
from dugong_core.end_model.trainer import Trainer
from dugong_core.end_model.usual import usual_of
from dugong_core.errors import DugongError
from dugong_core.progress import Progress, silent

LEAD_ON_ONE_PATIENT = 0.1


def train(
    examples: Sequence[Example],
    classes: Sequence[str],
    settings: Settings,
    cache: Path,
    *,
    progress: Progress = silent,
    on_round: Callable[[Sequence[Round]], None] = lambda history: None,
    on_quick: Callable[[EndModel], None] = lambda model: None,
) -> EndModel:
    """Train on probabilistic labels, and return the model that did better on left-out patients.

    A run that was cancelled or killed goes on from its last round when called again with the same
    examples and settings, and gives the model that it would have given.

    Args:
        cache: Takes playback copies, features and the checkpoint.
        on_round: Called with the network's curves so far, after each round.
        on_quick: Called with the quick model, if the network is still to be tried against it.
    """
    _check(examples, len(classes))
    progress("Fetching the pretrained encoder" if settings.encoder else "Starting", 0, 0)
    choose_device(settings.device)
    kinds = models_for(examples[0].recording.kind, settings)
    targets = Targets.of(examples, settings.rate or choose_rate(examples), settings.loss)
    if not targets.weights.any():
        raise DugongError("No frame has a label to train on. Write a source, or add labels.")
    encoder = encoder_for(targets.recordings, settings, targets.rate)
    usual = usual_of(examples, cache, progress)

    def model_of(network: Network, left_out: LeftOutAnswers) -> EndModel:
        threshold, grades = left_out.thresholds(settings.ordered)
        network.calibrate(*left_out.calibration)
        summary = _summary(targets, settings, network, left_out)
        summary["left_out"] = left_out.scores(threshold, grades)
        model = EndModel(network, tuple(classes), settings.loss, summary, (), threshold, grades)
        return replace(model, usual=usual, false_alarms=left_out.false_alarms(threshold))

    quick = None
    if "quick" in kinds:
        network, quick_answers = fit_quick(targets, encoder, settings, cache, progress)
        quick = model_of(network, quick_answers)
        if "network" not in kinds:
            return quick
        on_quick(quick)

    with closing(Trainer(encoder, targets, settings, cache, progress, on_round)) as trainer:
        answers = trainer.try_out()
        trial = _trial(quick_answers, answers) if quick else {}
        if quick and trial and not _network_won(trial):
            chosen = quick
        else:
            chosen = model_of(trainer.finish(), answers)
    trainer.discard_checkpoint()
    passes, kept = settings.passes or encoder.passes, trainer.kept_round
    summary = {**chosen.summary, "passes": passes, "kept_round": kept, "trial": trial}
    return replace(chosen, summary=summary, history=tuple(trainer.history))


def _trial(quick: LeftOutAnswers, network: LeftOutAnswers) -> dict[str, Any]:
    """Compare the two models on the patients whom the network was tried without, if any."""
    if not len(network.places):
        return {}
    answers = {"quick": quick.within(network), "network": network}
    return {
        "patients": network.targets.patient_count(network.places),
        "losses": {kind: round(own.loss(own.calibration), 5) for kind, own in answers.items()},
    }


def _network_won(trial: dict[str, Any]) -> bool:
    """Ask for a clear lead, since the quick model is calibrated on every patient."""
    lead = LEAD_ON_ONE_PATIENT / math.sqrt(trial["patients"])
    return trial["losses"]["network"] < (1 - lead) * trial["losses"]["quick"]


def _summary(
    targets: Targets, settings: Settings, network: Network, left_out: LeftOutAnswers
) -> dict[str, Any]:
    """Return counts and settings for the model's file. They name no recording or patient."""
    return {
        "model": "quick" if network.encoder.name == "quick" else "network",
        "recordings": int(np.count_nonzero(targets.layout.per_recording(targets.weights))),
        "patients": targets.patient_count(),
        "held_out_patients": targets.patient_count(left_out.places),
        "steps": int(np.count_nonzero(targets.weights)),
        "shares": [round(float(share), 4) for share in targets.shares],
        "kept_round": 0,
        "seed": settings.seed,
        "device": network.device.type,
        "fingerprints": fingerprints_of(targets.recordings),
    }


def _check(examples: Sequence[Example], classes: int) -> None:
    if not examples:
        raise DugongError("There are no recordings to train on. Add some first.")
    first = examples[0].recording
    for example in examples:
        recording = example.recording
        if recording.kind != first.kind:
            raise DugongError(
                f"One model takes one kind of recording, but {first.name} is {first.kind} and "
                f"{recording.name} is {recording.kind}. Keep each kind in a project of its own."
            )
        shapes = example.probabilities.shape, example.weights.shape
        if shapes != ((recording.frames, classes), (recording.frames,)):
            raise DugongError(
                f"{recording.name} has {recording.frames} frames and there are {classes} classes, "
                f"but its probabilities and weights have the shapes {shapes}."
            )
        if not all(
            np.isfinite(x).all() and x.min() >= 0 for x in (example.probabilities, example.weights)
        ):
            raise DugongError(f"{recording.name} has a negative or missing probability or weight.")
