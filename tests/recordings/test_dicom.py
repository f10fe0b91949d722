import gdcm
import numpy as np
import pytest
from pydicom import encaps, uid
from pydicom.pixels import convert_color_space

from dugong_core.errors import DugongError
from dugong_core.recordings import ReadOptions, load_recordings, probe_file, read_frames
from tests.clips import Clip, frame_number, numbered_frame, shown_numbers, write_clip
from tests.recordings.dicoms import dataset, item, numbered, save, write_dicom, write_series

COLOUR = np.stack([numbered_frame(i) for i in range(3)])


def pictures(path):
    return list(read_frames(probe_file(path)[0]))


def test_ybr_has_true_colours(tmp_path):
    ybr = convert_color_space(COLOUR, "RGB", "YBR_FULL")
    shown = pictures(write_dicom(tmp_path / "a.dcm", ybr, "YBR_FULL", FrameTime=40))
    assert np.abs(shown[2].pixels.astype(int) - COLOUR[2]).max() <= 2


def test_a_palette_has_true_colours(tmp_path):
    colours, indices = np.unique(COLOUR.reshape(-1, 3), axis=0, return_inverse=True)
    header = dataset(indices.reshape(3, 64, 96).astype(np.uint8), "PALETTE COLOR", FrameTime=40)
    for channel, name in enumerate(("Red", "Green", "Blue")):
        table = np.zeros(256, "<u2")
        table[: len(colours)] = colours[:, channel].astype(int) * 257
        header.add_new(f"{name}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
        header.add_new(f"{name}PaletteColorLookupTableData", "OW", table.tobytes())
    assert np.array_equal(pictures(save(tmp_path / "a.dcm", header))[2].pixels, COLOUR[2])


@pytest.mark.parametrize(("dtype", "top"), [(np.uint8, 255), (np.uint16, 4095)])
def test_monochrome1_shows_as_monochrome2_does(dtype, top, tmp_path):
    values = np.random.default_rng(0).integers(10, top - 30, (3, 20, 30)).astype(dtype)
    two = pictures(write_dicom(tmp_path / "2.dcm", values, FrameTime=40))
    one = pictures(write_dicom(tmp_path / "1.dcm", top - values, "MONOCHROME1", FrameTime=40))
    assert np.abs(one[1].gray.astype(int) - two[1].gray).max() <= 1
    assert np.corrcoef(one[1].gray.ravel(), values[1].ravel())[0, 1] > 0.99


def test_a_loop_has_one_window_and_keeps_its_real_values(tmp_path):
    values = np.zeros((3, 4, 4), np.uint16)
    values[:, 0, 0] = 1000, 2000, 4000
    path = write_dicom(tmp_path / "a", values, FrameTime=40, RescaleSlope=2, RescaleIntercept=-5)
    shown = pictures(path)
    assert [picture.gray[0, 0] for picture in shown] == [64, 128, 255]
    assert [picture.values[0, 0] for picture in shown] == [1995, 3995, 7995]


def test_a_series_whose_files_each_have_a_window_gets_one(tmp_path):
    for phase in range(3):
        window = {"WindowCenter": 500 * (phase + 1), "WindowWidth": 1000 * (phase + 1)}
        pixels = np.full((4, 4), 400, np.uint16)
        write_dicom(tmp_path / f"{phase}.dcm", pixels, TriggerTime=30 * phase, **window)
    (recording,) = load_recordings([tmp_path]).recordings
    assert [picture.gray[0, 0] for picture in read_frames(recording)] == [51] * 3


def test_a_shuffled_folder_gives_one_loop_a_slice_in_time_order(tmp_path):
    write_series(tmp_path / "cine")
    (tmp_path / "DICOMDIR").write_bytes(bytes(128) + b"DICM")
    loaded = load_recordings([tmp_path])

    assert [each.name for each in loaded.recordings] == ["cine#0", "cine#1", "cine#2"]
    for place, recording in enumerate(loaded.recordings):
        assert shown_numbers(recording) == [100 * place + phase for phase in range(10)]
        assert recording.times == pytest.approx(np.arange(10) * 0.04)
    assert len({each.checksum for each in loaded.recordings}) == 3
    assert not loaded.problems
    assert not loaded.notes


@pytest.mark.parametrize("phase", [0, 4, 9])
def test_a_missing_phase_is_named(phase, tmp_path):
    loaded = load_recordings([write_series(tmp_path / "cine", leave_out=[(1, phase)])])
    assert [each.frames for each in loaded.recordings] == [10, 9, 10]
    (note,) = loaded.notes
    assert note.startswith(f"cine#1: Missing phase {phase + 1} of 10")


def test_two_series_in_one_folder_stay_apart_and_a_copied_file_counts_once(tmp_path):
    write_series(tmp_path, 1, SeriesNumber=5)
    for path in write_series(tmp_path / "other", 1, 4, SeriesNumber=6).iterdir():
        path.rename(tmp_path / f"other-{path.name}")
    (tmp_path / "IM3 copy").write_bytes((tmp_path / "IM3").read_bytes())
    recordings = load_recordings([tmp_path]).recordings
    assert [(each.name, each.frames) for each in recordings] == [("series5", 10), ("series6", 4)]


def test_enhanced_mr_is_split_by_slice_and_ordered_by_trigger_delay(tmp_path):
    header = dataset(numbered(6), SOPClassUID=uid.EnhancedMRImageStorage)
    header.SharedFunctionalGroupsSequence = item(PixelMeasuresSequence=item(PixelSpacing=[2, 1]))
    header.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=[0, 0, depth]),
            CardiacSynchronizationSequence=item(NominalCardiacTriggerDelayTime=delay),
        )[0]
        for depth, delay in [(0, 60), (9, 0), (0, 0), (9, 60), (9, 30), (0, 30)]
    ]
    first, second = probe_file(save(tmp_path / "a.dcm", header))
    assert (first.name, shown_numbers(first), shown_numbers(second)) == (
        "a.dcm#0",
        [2, 5, 0],
        [1, 4, 3],
    )
    assert first.times == pytest.approx([0, 0.03, 0.06])
    assert next(read_frames(first)).values.shape == (first.height, first.width) == (128, 96)


@pytest.mark.parametrize(
    ("tags", "times"),
    [
        ({"FrameTime": 20}, [0, 0.02, 0.04]),
        ({"FrameTimeVector": [0, 10, 50]}, [0, 0.01, 0.06]),
        ({"CineRate": 10}, [0, 0.1, 0.2]),
    ],
)
def test_the_files_timing_outranks_a_given_rate(tags, times, tmp_path):
    path = write_dicom(tmp_path / "a.dcm", numbered(3), **tags)
    assert probe_file(path, ReadOptions(frame_rate=2))[0].times == pytest.approx(times)


def test_with_no_timing_the_user_is_asked(tmp_path):
    path = write_dicom(tmp_path / "a.dcm", numbered(3))
    loaded = load_recordings([path])
    assert not loaded.recordings
    assert [problem.needs for problem in loaded.problems] == ["frame_rate"]
    assert probe_file(path, ReadOptions(frame_rate=2))[0].times.tolist() == [0, 0.5, 1]


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless])
def test_compressed_pixels_are_read_exactly(syntax, tmp_path):
    header = dataset(numbered(3), FrameTime=40)
    header.compress(syntax)
    assert np.array_equal(pictures(save(tmp_path / "a.dcm", header))[2].values, numbered(3)[2])


def test_jpeg_lossless_is_read_exactly(tmp_path):
    kind = uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    plain = write_dicom(tmp_path / "plain.dcm", numbered(3), FrameTime=40, SOPClassUID=kind)
    reader, change, writer = (
        gdcm.ImageReader(),
        gdcm.ImageChangeTransferSyntax(),
        gdcm.ImageWriter(),
    )
    reader.SetFileName(str(plain))
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.JPEGLosslessProcess14_1))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer.SetFileName(str(tmp_path / "a.dcm"))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()
    assert uid.JPEGLosslessSV1.encode() in (tmp_path / "a.dcm").read_bytes()
    assert np.array_equal(pictures(tmp_path / "a.dcm")[2].values, numbered(3)[2])


def test_a_deflated_file_is_read(tmp_path):
    header = dataset(numbered(3), FrameTime=40)
    header.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    assert shown_numbers(probe_file(save(tmp_path / "a.dcm", header))[0]) == [0, 1, 2]


def test_a_video_wrapped_in_dicom_is_read(tmp_path):
    header = dataset(COLOUR, "RGB")
    header.file_meta.TransferSyntaxUID = uid.MPEG4HP41
    header.PixelData = encaps.encapsulate([write_clip(tmp_path / "a.mp4", 3).read_bytes()])
    assert shown_numbers(probe_file(save(tmp_path / "a.dcm", header))[0]) == [0, 1, 2]


def test_ultrasound_stills_of_one_series_are_not_made_into_a_loop(tmp_path):
    for number in range(2):
        write_dicom(tmp_path / f"{number}.dcm", COLOUR[number], "RGB", Modality="US")
    assert [each.frames for each in load_recordings([tmp_path]).recordings] == [1, 1]


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    path = write_dicom(tmp_path / "a.dcm", numbered(5), FrameTime=40)
    path.write_bytes(path.read_bytes()[:-9000])
    with pytest.raises(DugongError, match=r"a\.dcm.*cut short"):
        probe_file(path)


def test_nothing_that_identifies_the_patient_is_kept(tmp_path):
    identity = {
        "PatientName": "Quillfeather^Zed",
        "PatientID": "MRN4711",
        "PatientBirthDate": "19310405",
        "SeriesDescription": "4CH quillfeather",
        "PatientAge": "094Y",
    }
    path = write_dicom(tmp_path / "a.dcm", numbered(3), FrameTime=40, HeartRate=61, **identity)
    (recording,) = probe_file(path)
    assert recording.metadata == {
        "Modality": "MR",
        "HeartRate": 61,
        "PatientAge": 90,
        "SeriesDescription": "4CH",
    }
    assert recording.patient
    assert "MRN4711" not in repr(recording)


def test_series_that_share_a_number_are_not_named_after_the_folders_above(tmp_path):
    for series, phase in np.ndindex(3, 2):
        tags = {"SeriesInstanceUID": f"1.2.{series}", "SeriesNumber": 4, "TriggerTime": 40 * phase}
        write_dicom(tmp_path / "mr" / f"IM{2 - series}{phase}", numbered(3)[series], **tags)
    recordings = load_recordings([tmp_path]).recordings
    assert [each.name for each in recordings] == ["mr/series4", "mr/series4 (2)", "mr/series4 (3)"]
    assert [frame_number(next(read_frames(each)).gray) for each in recordings] == [0, 1, 2]


def write_frames(folder, tags_of_each):
    """Single frames that show their place, under names that sort the other way."""
    for place, tags in enumerate(tags_of_each):
        write_dicom(folder / f"{99 - place}.dcm", numbered(place + 1)[place], **tags)
    return load_recordings([folder])


@pytest.mark.parametrize(
    ("beat", "clock", "counted"),
    [(1010, True, True), (1010, True, False), (1010, False, True), (1000, False, True)],
)
def test_real_time_cine_runs_on_across_beats(beat, clock, counted, tmp_path):
    def tags(place):
        own = {"TriggerTime": 125 * place % beat, "InstanceNumber": place + 1 if counted else 1}
        return own | {"AcquisitionTime": f"1200{place / 8 * clock:09.6f}"}

    (recording,) = write_frames(tmp_path, map(tags, range(24))).recordings
    assert shown_numbers(recording) == list(range(24))
    assert recording.times == pytest.approx(np.arange(24) / 8, abs=1e-5)


def test_the_phases_of_one_beat_follow_their_trigger_however_they_are_numbered(tmp_path):
    tags = [{"TriggerTime": 40 * at, "InstanceNumber": at % 2 * 6 + at // 2} for at in range(12)]
    assert shown_numbers(write_frames(tmp_path, tags).recordings[0]) == list(range(12))


@pytest.mark.parametrize(
    ("modality", "seconds", "frames"),
    [
        ("XA", [0, 180, 360], [1, 1, 1]),
        ("OT", [0, 20, 50], [1, 1, 1]),
        ("RF", [0, 0.25, 0.5, 100, 100.25], [3, 2]),
        ("MR", [0, 180, 360], [3]),
    ],
)
def test_a_cameras_pictures_that_are_far_apart_are_no_loop(modality, seconds, frames, tmp_path):
    times = [f"12{int(own // 60):02}{own % 60:06.3f}" for own in seconds]
    loaded = write_frames(tmp_path, [{"Modality": modality, "AcquisitionTime": t} for t in times])
    assert [each.frames for each in loaded.recordings] == frames
    assert not loaded.notes


@pytest.mark.parametrize(
    "tags",
    [
        lambda kind, phase: {"ComplexImageComponent": ("MAGNITUDE", "PHASE")[kind]},
        lambda kind, phase: {"StackID": str(kind + 1)},
        lambda kind, phase: {"DimensionIndexValues": [1, phase + 1, kind + 1]},
    ],
    ids=["component", "stack", "dimension"],
)
def test_two_kinds_of_image_of_one_slice_are_two_loops(tags, tmp_path):
    header = dataset(numbered(8), SOPClassUID=uid.EnhancedMRImageStorage)
    header.PerFrameFunctionalGroupsSequence = [
        item(
            FrameContentSequence=item(**tags(kind, phase)),
            CardiacSynchronizationSequence=item(NominalCardiacTriggerDelayTime=40 * phase),
        )[0]
        for phase, kind in np.ndindex(4, 2)
    ]
    first, second = probe_file(save(tmp_path / "a.dcm", header))
    assert (shown_numbers(first), shown_numbers(second)) == ([0, 2, 4, 6], [1, 3, 5, 7])
    assert second.times == pytest.approx(np.arange(4) * 0.04)


def test_uncompressed_subsampled_colour_is_read_to_its_last_frame(tmp_path):
    header = dataset(COLOUR, "RGB", FrameTime=40)
    pairs = convert_color_space(COLOUR, "RGB", "YBR_FULL").reshape(-1, 6)
    header.PhotometricInterpretation = "YBR_FULL_422"
    header.PixelData = pairs[:, [0, 3, 1, 2]].tobytes()
    shown = [picture.pixels for picture in pictures(save(tmp_path / "a.dcm", header))]
    assert np.abs(np.array(shown, int) - COLOUR).max() <= 2


@pytest.mark.parametrize("entry", ["u1", "<u2"])
def test_a_palette_of_eight_bit_colours_may_be_long(entry, tmp_path):
    header = dataset(np.full((2, 4, 4), 3010, np.uint16), "PALETTE COLOR", FrameTime=40)
    for name, level in {"Red": 200, "Green": 30, "Blue": 60}.items():
        table = (np.arange(4096) == 3000) * level
        header.add_new(f"{name}PaletteColorLookupTableDescriptor", "US", [4096, 10, 8])
        header.add_new(f"{name}PaletteColorLookupTableData", "OW", table.astype(entry).tobytes())
    assert pictures(save(tmp_path / "a.dcm", header))[1].pixels[0, 0].tolist() == [200, 30, 60]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(
    ("sequence", "values"),
    [("ModalityLUTSequence", [0, 0, 3000, 4095]), ("VOILUTSequence", [0, 1, 2, 200])],
)
def test_tables_of_values_and_of_brightness_are_applied(sequence, values, dtype, tmp_path):
    (table,) = item()
    table.add_new("LUTDescriptor", "US", [3, 1, 12])
    table.add_new("LUTData", "OW", np.array([0, 3000, 4095], "<u2").tobytes())
    stored = np.array([[0, 1, 2, 200]], dtype)
    (shown,) = pictures(write_dicom(tmp_path / "a.dcm", stored, **{sequence: [table]}))
    assert (shown.gray[0].tolist(), shown.values[0].tolist()) == ([0, 0, 187, 255], values)


def test_a_raw_stream_in_dicom_takes_the_headers_timing(tmp_path):
    header = dataset(COLOUR, "RGB", FrameTime=50)
    header.file_meta.TransferSyntaxUID = uid.MPEG4HP41
    header.PixelData = encaps.encapsulate([Clip(frames=3).write(tmp_path / "a.h264").read_bytes()])
    (recording,) = probe_file(save(tmp_path / "a.dcm", header))
    assert (shown_numbers(recording), recording.frame_rate) == ([0, 1, 2], pytest.approx(20))


def test_a_description_keeps_only_imaging_terms_and_burnt_in_text_is_pointed_out(tmp_path):
    tags = {"Modality": "US", "PatientID": "US-0042", "ReferringPhysicianName": "Long^J"}
    tags |= {"SeriesDescription": "A4C A7781234 dob 4.3.51 Dr Long Smith"}
    path = write_dicom(tmp_path / "a.dcm", numbered(1)[0], BurnedInAnnotation="YES", **tags)
    loaded = load_recordings([path])
    assert loaded.recordings[0].metadata == {"Modality": "US", "SeriesDescription": "A4C"}
    assert "burnt-in text" in loaded.notes[0]
