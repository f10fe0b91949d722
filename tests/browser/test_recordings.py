import numpy as np
from playwright.sync_api import expect

from dugong_core.project import Project
from tests.browser.driver import settle, slowed
from tests.clips import write_clip
from tests.recordings.dicoms import numbered, write_dicom


def choose(page, label, option):
    box = page.get_by_test_id("stSelectbox").filter(has_text=label).get_by_role("combobox")
    box.wait_for()
    settle(page)
    box.fill(option)
    page.get_by_role("option", name=option, exact=True).click()


def test_a_mixed_folder_is_added_with_its_questions_answered(tmp_path, serve, page):
    project, folder = Project.create(tmp_path / "project"), tmp_path / "clinic"
    write_dicom(folder / "loop.dcm", numbered(4))
    (folder / "_bad_.mp4").touch()
    rows = [f"{np.sin(row):.2f} {np.cos(row):.2f} {1 + row // 40}" for row in range(80)]
    (folder / "walk.txt").write_text("\n".join(rows))
    page.set_viewport_size({"width": 1366, "height": 1400})  # Scrolling closes an open list.
    page.goto(serve(project.folder).url("recordings"))

    page.get_by_label("Folder or file on this computer").fill(f'"{folder}"')
    page.get_by_role("button", name="Add recordings").click()
    expect(page.get_by_text("_bad_.mp4: The file is empty")).to_be_visible()

    page.get_by_label("Frames a second").fill("8")
    page.get_by_role("button", name="Add at this rate").click()
    expect(page.get_by_text("Added 1 recording; 2 not added")).to_be_visible()

    page.get_by_label("Samples a second").fill("20")
    page.keyboard.press("Enter")
    expect(page.get_by_text("20 samples a second for")).to_be_visible()
    choose(page, "Column of expert labels", "column 3")
    choose(page, "“2” means", "finding")
    settle(page)
    page.get_by_role("button", name="Read 1 file this way").click()
    expect(page.get_by_text("as expert labels for 8 frames")).to_be_visible()
    assert [(each.name, each.duration) for each in project.recordings] == [
        ("loop.dcm", 0.5),
        ("walk.txt", 4),
    ]

    clip = write_clip(tmp_path / "a.mp4")
    page.locator("input[type=file]").set_input_files(clip)
    expect(page.get_by_text("3 recordings ·")).to_be_visible()
    assert project.recording("a.mp4").paths[0].read_bytes() == clip.read_bytes()

    expect(page.get_by_text("Added 1 recording.")).to_be_visible()
    page.get_by_role("link", name="Next: write rules").click()
    expect(page.get_by_text("Folder or file on this computer")).to_have_count(0)
    settle(page)
    page.go_back()
    expect(page.get_by_text("3 recordings ·")).to_be_visible()
    expect(page.get_by_text("Added 1 recording.")).to_have_count(0)

    project.expert.label_span("a.mp4", 5, 10, 1)
    write_clip(project.recording("a.mp4").paths[0], 60, rate=50)
    moved = folder.rename(tmp_path / "moved")
    page.reload()
    page.get_by_role("button", name="Put them back at the same times").click()
    expect(page.get_by_text("The labels are back.")).to_be_visible()
    assert project.expert.of("a.mp4").spans[0][:2] == (10, 20)
    page.get_by_label("Folder that they are in now").fill(str(moved))
    page.get_by_role("button", name="Relink").click()
    expect(page.get_by_text("cannot be opened")).to_have_count(0)
    expect(page.get_by_text("Found 2 recordings")).to_be_visible()
    assert not project.catalog.troubles

    for frames in (2, 3):
        loop = tmp_path / "anonymised" / f"{frames}.dcm"
        project.add(write_dicom(loop, numbered(frames), PatientID="ANONYMOUS", FrameTime=40))
    page.reload()
    ignore = page.get_by_role("button", name="No, ignore that ID")
    expect(ignore).to_be_visible()
    with slowed(page, 4):
        ignore.dblclick()
    expect(page.get_by_text("all of one patient?")).to_have_count(0)
    assert len({each.group for each in project.recordings}) == 5
