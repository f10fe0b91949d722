"""The table with one row a patient, summed up from the table of their recordings."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dugong_core.data.recording_classes import patient_classes
from dugong_core.exchange.exports.batch import rounded


def patient_table(recordings: pa.Table) -> pa.Table:
    """Sum up recordings.csv by patient, in the order of their names or codes.

    A patient's probability is that of their likeliest recording. Their recordings share a cause
    and the sources' errors, so multiplying them out would make anyone with many look certain. A
    patient with no finding has no probability if a recording of theirs has none.
    """
    names, patient = np.unique(recordings["patient"].to_pylist(), return_inverse=True)

    def column(name: str) -> NDArray:
        return np.asarray(recordings[name].to_numpy())

    def total(values: NDArray) -> NDArray[np.float64]:
        return np.bincount(patient, values, len(names)).astype(np.float64)

    def highest(values: NDArray) -> NDArray:
        most = np.full(len(names), values.min())
        np.maximum.at(most, patient, values)
        return most

    label, frames, probability = column("label"), column("frames"), column("probability")
    is_open = (total(np.isnan(probability)) > 0) & (highest(label) == 0)
    probability = np.nan_to_num(probability)
    is_score = "grade" in recordings.column_names
    columns = {
        "patient": pa.array(names.tolist(), pa.string()).dictionary_encode(),
        "recordings": np.bincount(patient),
        "probability": pa.array(highest(probability), mask=is_open),
        "label": patient_classes(label, probability, patient, ordered=is_score).astype(np.int16),
        "episodes": total(column("episodes")).astype(np.int64),
        "share_of_frames": rounded(total(column("share_of_frames") * frames) / total(frames)),
    }
    if is_score:
        columns |= {"sum": total(column("grade")), "highest": highest(column("grade"))}
    return pa.table(columns)
