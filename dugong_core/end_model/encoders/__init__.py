"""The network's encoder for each kind of recording, and the quick model's."""

from collections.abc import Sequence

from dugong_core.end_model.encoders.base import FEATURES, Encoder, TrainedEncoder
from dugong_core.end_model.encoders.note import NoteEncoder
from dugong_core.end_model.encoders.pretrained import PretrainedEncoder
from dugong_core.end_model.encoders.quick import QuickEncoder
from dugong_core.end_model.encoders.sensor import (
    SensorEncoder,
    headings_before_naming,
    samples_per_step,
    shared_channels,
)
from dugong_core.end_model.encoders.video import VideoEncoder
from dugong_core.end_model.settings import Settings
from dugong_core.errors import DugongError
from dugong_core.recordings import Recording, units_in_use

__all__ = ["ENCODERS", "FEATURES", "Encoder", "QuickEncoder", "TrainedEncoder", "encoder_for"]

ENCODERS: dict[str, type[Encoder]] = {
    "video": VideoEncoder,
    "pretrained": PretrainedEncoder,
    "sensor": SensorEncoder,
    "note": NoteEncoder,
    "quick": QuickEncoder,
}


def encoder_for(recordings: Sequence[Recording], settings: Settings, rate: float) -> TrainedEncoder:
    """Return the network's untrained encoder for recordings like these, which are of one kind."""
    recording = recordings[0]
    if recording.kind == "video":
        if settings.encoder:
            return PretrainedEncoder.fetch(settings.encoder, rate, settings.scanned_only)
        return VideoEncoder(rate, settings.picture_size, settings.mirror, settings.scanned_only)
    if settings.encoder:
        raise DugongError(
            f"Pretrained encoders are for video, and {recording.name} is a {recording.kind} "
            "recording. Train without one."
        )
    if recording.kind == "sensor":
        samples, headings = samples_per_step(recording, rate), headings_before_naming(recordings)
        units = dict(units_in_use(recordings))
        return SensorEncoder(rate, shared_channels(recordings), samples, headings, units)
    return NoteEncoder(rate=1.0)
