"""Generated DICOM files."""

import numpy as np
from pydicom import Dataset, uid

from tests.clips import numbered_frame


def numbered(frames, dtype=np.uint16, gain=16):
    """(frames, 64, 96) gray pictures that carry their numbers."""
    return np.stack([numbered_frame(i)[..., 1] for i in range(frames)]).astype(dtype) * gain


def dataset(pixels, photometric="MONOCHROME2", bits=None, **tags):
    header = Dataset()
    header.set_pixel_data(pixels, photometric, bits or (8 if pixels.itemsize == 1 else 12))
    header.SOPClassUID = uid.MRImageStorage
    header.Modality = "MR"
    header.SeriesInstanceUID = "1.2.3"
    header.update(tags)
    return header


def save(path, header):
    path.parent.mkdir(parents=True, exist_ok=True)
    header.save_as(path, enforce_file_format=True)
    return path


def write_dicom(path, pixels, photometric="MONOCHROME2", **tags):
    return save(path, dataset(pixels, photometric, **tags))


def write_series(folder, slices=3, phases=10, leave_out=(), **tags):
    """Single frames under shuffled names with no extension. Each shows 100 × slice + phase."""
    names = iter(np.random.default_rng(0).permutation(slices * phases))
    for place, phase in np.ndindex(slices, phases):
        number = int(next(names))
        if (place, phase) not in leave_out:
            own = {
                "InstanceNumber": number,
                "TriggerTime": 12 + 40 * phase,
                "ImagePositionPatient": [0, 0, 8 * place],
                "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
            }
            pixels = numbered_frame(100 * place + phase)[..., 1].astype(np.uint16) * 16
            write_dicom(folder / f"IM{number}", pixels, **own | tags)
    return folder


def item(**tags):
    """A sequence of one item."""
    one = Dataset()
    one.update(tags)
    return [one]
