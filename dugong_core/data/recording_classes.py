"""One class for each recording, from its frames, and for each patient, from their recordings."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dugong_core.data.layout import Layout


def recording_classes(
    labels: NDArray, probabilities: NDArray, positive: NDArray, layout: Layout, *, ordered: bool
) -> NDArray[np.int64]:
    """Give each `positive` recording its commonest finding, or for a score its highest grade.

    One that has no such frame takes its likeliest finding. The others are 0; (recordings,).

    >>> labels, layout = np.array([1, 1, 2]), Layout.of([3])
    >>> arrays = labels, np.eye(3)[labels], np.array([True]), layout
    >>> [recording_classes(*arrays, ordered=each).tolist() for each in (False, True)]
    [[1], [2]]
    """
    findings = range(1, probabilities.shape[1])
    if len(findings) == 1:
        return positive.astype(np.int64)
    counts = np.array([layout.per_recording(labels == finding) for finding in findings])
    seen = layout.per_recording(labels, np.maximum) if ordered else counts.argmax(0) + 1
    likeliest = layout.per_recording(probabilities[:, 1:].T).argmax(0) + 1
    return np.where(positive, np.where(counts.any(0), seen, likeliest), 0)


def patient_classes(
    classes: NDArray, probability: NDArray, patient: NDArray, *, ordered: bool
) -> NDArray[np.int64]:
    """Give each patient their commonest finding, or for a score their highest grade.

    The arguments are (recordings,). Likelier recordings break a tie.

    >>> arrays = np.array([1, 1, 2, 0, 0]), np.full(5, 0.9), np.array([0, 0, 0, 0, 1])
    >>> [patient_classes(*arrays, ordered=each).tolist() for each in (False, True)]
    [[1, 0], [2, 0]]
    """
    support = np.zeros((patient.max(initial=-1) + 1, classes.max(initial=0) + 1))
    np.add.at(support, (patient, classes), (classes > 0) * (1 + probability / (len(classes) + 1)))
    return ((support > 0) * np.arange(support.shape[1]) if ordered else support).argmax(1)


def grade_values(classes: Sequence[str]) -> NDArray[np.float64]:
    """Return what each grade counts for: its name where all are numbers, or else its place.

    >>> grade_values(["1", "2", "4"]).tolist(), grade_values(["none", "mild"]).tolist()
    ([1.0, 2.0, 4.0], [0.0, 1.0])
    """
    try:
        values = np.array([float(name) for name in classes])
    except ValueError:
        return np.arange(len(classes), dtype=np.float64)
    return values if np.isfinite(values).all() else np.arange(len(classes), dtype=np.float64)
