import nibabel
import numpy as np
import pytest

from dugong_core.errors import DugongError
from dugong_core.recordings import ReadOptions, probe_file, read_frames
from tests.clips import shown_numbers
from tests.recordings.dicoms import numbered

LEFT_BACK_UP = np.diag([-1.0, -1.0, 1.0, 1.0])
VOXELS = numbered(12, np.int16).T


def write(path, voxels, step, unit="sec", affine=LEFT_BACK_UP):
    image = nibabel.Nifti1Image(voxels, affine)
    image.header.set_xyzt_units("mm", unit)
    image.header["pixdim"][voxels.ndim] = step
    image.to_filename(path)
    return path


@pytest.mark.parametrize("voxels", [VOXELS, VOXELS[:, :, None]], ids=["xyt", "xy1t"])
@pytest.mark.parametrize(("step", "unit"), [(0.04, "sec"), (40, "msec")])
def test_one_slice_is_one_recording(voxels, step, unit, tmp_path):
    (recording,) = probe_file(write(tmp_path / "a.nii.gz", voxels, step, unit))
    assert (recording.name, shown_numbers(recording)) == ("a.nii.gz", list(range(12)))
    assert recording.times == pytest.approx(np.arange(12) * 0.04)


def test_each_slice_of_a_volume_is_a_recording(tmp_path):
    recordings = probe_file(write(tmp_path / "a.nii", VOXELS.reshape(96, 64, 3, 4), 0.5))
    assert [each.name for each in recordings] == ["a.nii#0", "a.nii#1", "a.nii#2"]
    assert {each.group for each in recordings} == {"a.nii"}
    assert shown_numbers(recordings[1]) == [4, 5, 6, 7]
    assert np.array_equal(next(read_frames(recordings[1])).values, VOXELS[..., 4].T)


@pytest.mark.parametrize("axes", [[[0, -1], [1, 1]], [[0, 1], [1, -1]], [[1, 1], [0, -1]]])
def test_the_picture_is_the_same_however_the_voxels_are_stored(axes, tmp_path):
    image = nibabel.load(write(tmp_path / "a.nii", VOXELS[:, :, None], 0.5))
    image.as_reoriented(np.array([*axes, [2, 1]])).to_filename(tmp_path / "b.nii")
    picture = list(read_frames(probe_file(tmp_path / "b.nii")[0]))[5]
    assert np.array_equal(picture.values, VOXELS[..., 5].T)


def test_with_no_unit_of_time_the_user_is_asked(tmp_path):
    path = write(tmp_path / "a.nii", VOXELS[:, :, None], 1, "unknown")
    with pytest.raises(DugongError, match="how fast"):
        probe_file(path)
    assert probe_file(path, ReadOptions(frame_rate=4))[0].duration == 3


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_a_file_that_is_cut_short_is_refused(name, tmp_path):
    path = write(tmp_path / name, VOXELS, 0.04)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(DugongError, match="cut short"):
        probe_file(path)


def test_a_header_that_claims_a_huge_volume_is_refused_unread(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((4000, 4000, 100, 100))
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(100))
    with pytest.raises(DugongError, match="limit"):
        probe_file(tmp_path / "a.nii")


@pytest.mark.parametrize("shape", [(2, 2, 30_000, 3000), (2, 2, 1000, 30_000)])
def test_too_many_slices_or_pictures_are_refused_from_the_header(shape, tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape(shape)
    header.set_data_dtype(np.uint8)
    header.set_xyzt_units("mm", "sec")
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(4))
    with pytest.raises(DugongError, match="the limit is"):
        probe_file(tmp_path / "a.nii")
