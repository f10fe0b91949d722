"""The Export and Evaluate screens, from importing expert labels to a coded export."""

import csv
import io
import json
import zipfile

from playwright.sync_api import expect

from dugong_core.data.expert import UNSURE, Mark
from dugong_core.project import Project
from tests.browser.driver import go_to, settle, slowed
from tests.exchange.study import FRAMES, PATIENTS, write_study


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name).click()
    return started.value.path().read_bytes()


def import_table(page, path):
    page.locator("input[type=file]").set_input_files(path)
    expect(page.get_by_text("<b>FoG</b> (12 rows)")).to_be_visible()
    page.get_by_role("combobox", name="FoG").click()
    page.get_by_role("option", name="freeze").click()
    expect(page.get_by_text("1 row matched nothing")).to_be_visible()
    settle(page)
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_text("Imported 12 intervals on 24 recordings.")).to_be_visible()


def test_an_import_asks_for_the_key_the_reader_and_whose_labels_stay(page, serve, tmp_path):
    write_study(tmp_path)
    project, name = Project.open(tmp_path / "project"), "smith00_0.csv"
    project.expert.label_span(name, 0, 4, UNSURE)
    project.readers.rename(0, "Ann")
    project.split.assign({"smith00": "test"})
    page.goto(serve(project.folder).url("evaluate"))
    expect(page.get_by_text("are “unsure” (smith00)")).to_be_visible()
    expect(page.get_by_role("button", name="Save the split")).to_be_visible()

    code, table, key = "rec-0123456789ab", tmp_path / "labels.csv", tmp_path / "key.csv"
    table.write_text(f"file,start_s,stop_s,label,reader\n{code},0,2,yes,Ann\n{code},0,2,no,Bo")
    key.write_text(f"code,recording\n{code},{name}")
    page.get_by_role("link", name="Import labels that you already have").click()
    page.locator("input[type=file]").set_input_files(table)
    expect(page.get_by_text("Add the key")).to_be_visible()
    page.locator("input[type=file]").last.set_input_files(key)
    expect(page.get_by_text("on 1 recording by Ann, Bo")).to_be_visible()
    settle(page)
    page.get_by_role("combobox", name="Whose labels are these?").click()
    page.get_by_role("option", name="Ann").click()
    expect(
        page.get_by_text(f"contradicts the same reader's earlier labels on 1 recording: {name}")
    ).to_be_visible()
    settle(page)
    with slowed(page, 4):
        page.get_by_role("button", name="Import", exact=True).dblclick()
    expect(page.get_by_text("except where earlier labels differ")).to_be_visible()
    assert project.expert.of(name).spans == (Mark(0, 4, UNSURE), Mark(4, 8, 1, "import"))
    settle(page)
    with slowed(page, 4):
        page.get_by_role("button", name="Undo this import").dblclick()
    expect(page.get_by_text("The import was undone.")).to_be_visible()
    settle(page)
    assert project.expert.of(name).spans == (Mark(0, 4, UNSURE),)

    table.write_text(f"recording,frame,other\n{name},0,1")
    page.get_by_role("radio", name="Import votes").click()
    settle(page)
    page.locator("input[type=file]").set_input_files(table)
    page.get_by_text("Snorkel 0.9 and later").click()
    settle(page)
    with slowed(page, 4):
        page.get_by_role("button", name="Make the sources").dblclick()
    expect(page.get_by_text("Added 1 source.")).to_be_visible()
    settle(page)
    assert len(project.source_names()) == 4


def test_import_evaluate_and_export(page, serve, tmp_path):
    truth, table = write_study(tmp_path), tmp_path / "labels.csv"
    project = Project.open(tmp_path / "project")
    rows = ["Freezes;;;", "File;Start (s);Stop (s);Label", "jones;0;1;freeze"]
    for name, labels in truth.items():
        start = labels.argmax() / 4
        cells = f"{start};{start + 5};<b>FoG</b>" if labels.any() else ";;"
        rows.append(f"{name};{cells.replace('.', ',')}")
    table.write_text("\n".join(rows))

    page.goto(serve(project.folder).url("evaluate"))
    page.get_by_role("link", name="Import labels that you already have").click()
    page.get_by_text("Background: these recordings were watched").click()
    settle(page)
    import_table(page, table)
    page.get_by_role("button", name="Undo this import").click()
    expect(page.get_by_text("The import was undone.")).to_be_visible()
    assert not project.expert.marks
    import_table(page, table)
    assert project.expert.labels().frames.tolist() == [c for row in truth.values() for c in row]

    go_to(page, "Evaluate")
    expect(page.get_by_text("Too few labels to tell: 4 patients")).to_be_visible()
    expect(page.get_by_role("cell", name="Majority vote")).to_be_visible()
    page.get_by_role("tab", name="Learning curve").click()
    expect(page.get_by_role("heading", name="Keep labelling.")).to_be_visible()
    expect(page.get_by_text("each left out while they were scored: 8 patients")).to_be_visible()
    page.get_by_role("tab", name="Mistakes").click()
    page.locator(".st-key-cell_1_1 button").click()
    expect(page.get_by_text("Truly freeze. Dugong says freeze.")).to_be_visible()
    (longest,), _ = project.evaluation.evaluate().stretches(1, 1, most=1)
    expect(page.locator(".scores a").first).to_have_attribute(
        "href", f"/review?recording={longest.recording.name}&frame={longest.start}"
    )
    page.get_by_role("tab", name="Dev and test patients").click()
    page.get_by_role("combobox", name="Test patients").click()
    page.get_by_role("option").filter(has_text="smith").first.click()
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Save the split").click()
    expect(page.get_by_text("nothing was fitted on: 5 patients").first).to_be_attached()
    expect(page.get_by_text("each left out while they were scored: 7 patients")).to_be_attached()
    expect(page.get_by_text("Going from about")).to_be_attached()
    settle(page)
    page.get_by_role("tab", name="Report").click()
    page.get_by_role("button", name="Write the report").click()
    (tmp_path / "report.html").write_bytes(download(page, "evaluation-report.html"))

    page.get_by_role("tab", name="Threshold").click()
    page.get_by_role("button", name="Use this threshold").click()
    expect(page.get_by_role("link", name="frames.csv")).to_be_visible()
    threshold = project.evaluation.suggest_threshold(0.9).threshold
    expect(page.get_by_role("spinbutton", name="Threshold")).not_to_have_value("")
    page.get_by_text("Replace names by codes").click()
    key = download(page, "Key to the codes").decode()
    settle(page)
    with zipfile.ZipFile(io.BytesIO(download(page, "Everything (zip)"))) as bundle:
        frames = list(csv.DictReader(bundle.read("frames.csv").decode().splitlines()))
        manifest = json.loads(bundle.read("manifest.json"))
    assert manifest["options"]["threshold"] == threshold
    assert len(frames) == 2 * PATIENTS * FRAMES
    assert f"{frames[0]['recording']},smith" in key

    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".plots .js-plotly-plot")).to_have_count(9)
