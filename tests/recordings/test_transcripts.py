import pytest

from dugong_core.errors import DugongError
from dugong_core.recordings import CompanionFile, probe_file
from dugong_core.recordings.transcripts import captions, read_cues
from tests.clips import Clip

FIRST, SECOND = "00:00:01,000 --> 00:00:02,000", "00:00:03,500 --> 00:00:04,000"
WORDS = "EF < 40 and HR > 100"


@pytest.mark.parametrize(
    "text",
    [
        f"1\n{FIRST}\n{WORDS}\n\n2\n{SECOND}\n<i>120</i>\n",
        f"1 \r\n{FIRST}\r\n{WORDS}\r\n \r\n2 \r\n{SECOND}\r\n120",
        f"1\n{FIRST}\n{WORDS}\n\n{SECOND}\n120\n\n3\n{SECOND}\n\n",
        f"1\n{FIRST}\n{WORDS}\n2\n0:00:03,5 --> 0:00:04\n{{\\an8}}120",
        f"WEBVTT\n00:01.000 --> 00:02.000 align:start\n \n{WORDS}\n\nNOTE x\n\nb\n{SECOND}\n120",
    ],
)
def test_captions_edited_by_hand_are_all_read(text, tmp_path):
    (path := tmp_path / "a.srt").write_bytes(text.encode())
    assert captions(path) == [(1, 2, WORDS), (3.5, 4, "120")]


@pytest.mark.parametrize(
    ("text", "cause"), [("Hello", "not an SRT"), ("1\n00:00:0x,000 --> 00:00:02,000\nA", "00:0x")]
)
def test_a_transcript_that_cannot_be_read_says_why(text, cause, tmp_path):
    (path := tmp_path / "a.srt").write_text(text)
    with pytest.raises(DugongError, match=cause):
        captions(path)


def test_captions_follow_the_files_clock_where_pictures_start_after_the_sound(tmp_path):
    late = Clip(milliseconds=tuple(range(1000, 2600, 40)), audio_seconds=3)
    (recording,) = probe_file(late.write(tmp_path / "a.mp4"))
    (tmp_path / "a.srt").write_text("1\n00:00:01,400 --> 00:00:02,000\nNow")
    (cue,) = read_cues(CompanionFile(tmp_path / "a.srt", "1"), recording)
    assert cue.span == (10, 25)
