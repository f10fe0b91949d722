from playwright.sync_api import expect

from dugong_core.project import Project
from tests.browser.driver import at_rest, settle
from tests.exchange.study import write_study


def test_random_labels_turn_unchecked_figures_into_intervals_by_group(page, serve, tmp_path):
    truth = write_study(tmp_path)
    project = Project.open(tmp_path / "project")
    page.goto(serve(project.folder).url("results"))
    share = page.locator(".result-cards > div").filter(has_text="Share of time")
    expect(share).to_contain_text("unchecked")
    expect(page.get_by_role("link", name="Label the random queue")).to_be_visible()

    for entry in project.review.queue("random")[:20]:
        name = project.recordings[entry.recording].name
        project.expert.label_recording(name, 0, "random")
        if len(frames := truth[name].nonzero()[0]):
            project.expert.label_span(name, frames[0], frames[-1] + 1, 1, "random")
    page.reload()
    expect(share).to_contain_text("95% interval")
    settle(page)

    page.get_by_role("combobox", name="Group by").click()
    site = page.get_by_role("option", name="site")
    expect(site).to_be_visible()
    at_rest(page)
    site.click()
    expect(page.locator("table.results")).to_contain_text("north minus <i>south")
    expect(page.locator(".js-plotly-plot")).to_have_count(5)
    settle(page)
    page.get_by_role("tab", name="Recordings").click()
    expect(page.locator(".strip").filter(visible=True)).to_have_count(len(truth))
    page.get_by_role("tab", name="Tables and report").click()
    button = page.get_by_role("button", name="results.csv")
    expect(button).to_be_visible()
    at_rest(page)
    with page.expect_download() as download:
        button.click()
    assert "freeze,north,share_of_time," in download.value.path().read_text("utf-8")
