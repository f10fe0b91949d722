"""Labelling on the Review screen, and the sliders of the Prior screen: none of it is ever lost."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.driver import go_to, throttle
from tests.browser.reviewing import (
    at_frame,
    drawn,
    intercept,
    learned,
    on_lane,
    open_review,
    press,
    saved,
    showing,
    wait_for_one,
)
from tests.project.traces import (
    EPISODE,
    FINDING,
    FRAMES,
    ODD_NAME,
    spans_of,
    start_afresh,
    write_traces,
)


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    return write_traces(tmp_path_factory.mktemp("traces"))


@pytest.fixture
def server(serve, traces):
    return serve(traces.folder)


@pytest.fixture
def project(traces):
    return start_afresh(traces)


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)


def slider(page, name):
    return page.get_by_role("slider", name=name, exact=True)


def along(control, share):
    box = control.bounding_box()
    return box["x"] + share * box["width"], box["y"] + box["height"] / 2


def open_prior(page, server):
    page.goto(server.url("prior"))
    expect(page.get_by_role("status", name="Whole project")).to_contain_text("Labels show")


def test_labels_by_keyboard_and_mouse(page, server, project):
    open_review(page, server, "t1.csv", frame=5)
    at_frame(page, 5)
    press(page, "i ArrowRight ArrowRight o u Home 1 End 0")
    saved(page)
    ends = [(0, 1, 1), (5, 8, -2), (FRAMES - 1, FRAMES, 0)]
    assert spans_of(project, "t1.csv") == ends

    page.mouse.click(*on_lane(page, "Probability", 0.5))
    expect(page.get_by_role("region", name="Why this label?")).to_contain_text("frame 40")
    press(page, "a")
    saved(page)
    assert (*EPISODE, 1) in spans_of(project, "t1.csv")

    drag(page, on_lane(page, "Your labels", 50 / FRAMES), on_lane(page, "Your labels", 60 / FRAMES))
    page.mouse.up()
    press(page, "r")
    saved(page)
    rest = [(0, 1, 1), (1, 5, 0), (5, 8, -2), (8, 30, 0), (30, 60, 1), (60, FRAMES, 0)]
    assert spans_of(project, "t1.csv") == rest

    press(page, "z z Control+z y z")
    saved(page)
    assert spans_of(project, "t1.csv") == ends
    link = page.get_by_role("region", name="Why this label?").get_by_role("link", name="high_x")
    expect(link).to_have_attribute("href", "/sources?source=high_x")


def test_keys_ahead_of_the_screen_act_on_the_recording_that_they_were_meant_for(
    page, server, project
):
    opens, held = intercept(page, "review/open"), []
    open_review(page, server, "t0.csv")
    opens.append(held.append)
    press(page, "Shift+0 n Shift+1 n Shift+u n")
    wait_for_one(page, held)
    held[0].continue_()
    showing(page, "t3.csv")
    saved(page)
    wholes = [project.expert.of(f"t{number}.csv") for number in range(4)]
    assert [(marks.somewhere, len(marks.spans)) for marks in wholes] == [
        (-1, 1),
        (1, 0),
        (-2, 0),
        (-1, 0),
    ]


@pytest.mark.parametrize("name", ["Whole recording", "Speed", "Queue"])
def test_a_list_that_was_closed_leaves_the_keys_to_the_player(page, server, project, name):
    open_review(page, server, "t1.csv", frame=5)
    throttle(page, 2)
    control = page.get_by_role("combobox", name=name)
    before = control.input_value()
    control.click()
    expect(page.locator("select:open")).to_have_count(1)
    press(page, "Escape")
    expect(page.locator("select:open")).to_have_count(0)
    press(page, "ArrowRight PageDown b 1")
    saved(page)
    assert spans_of(project, "t1.csv") == [(6, 7, 1)]
    expect(control).to_have_value(before)


def test_each_key_sees_the_result_of_the_one_before(page, server, project):
    open_review(page, server, "t1.csv")
    throttle(page, 2)
    press(page, "Shift+0")
    expect(page.get_by_role("group", name="Timeline")).to_contain_text("none")
    press(page, "z e a r")
    saved(page)
    assert spans_of(project, "t1.csv") == [(0, 30, 0), (*EPISODE, 1), (50, FRAMES, 0)]

    press(page, "n Shift+ArrowRight i Shift+ArrowRight Shift+ArrowRight")
    expect(page.get_by_role("status", name="Marked frames")).to_have_text("Label frames 10–30:")
    page.get_by_role("button", name="Label the unreviewed").dblclick()
    saved(page)
    assert spans_of(project, "t2.csv") == [(10, 31, 0)]


def test_the_user_is_told_when_labels_are_contradicted_or_replaced(page, server, project):
    open_review(page, server, "t1.csv")
    throttle(page, 2)
    ticked = page.get_by_role("region", name="Watch next").get_by_text("✓ t1.csv")
    press(page, "Shift+1 r")
    expect(page.get_by_role("alert")).to_contain_text(f"contradicts your “{FINDING} somewhere”")
    assert (project.expert.of("t1.csv").somewhere, spans_of(project, "t1.csv")) == (1, [])
    expect(ticked).to_be_visible()
    press(page, "z")
    expect(ticked).to_have_count(0)

    press(page, "1 ArrowRight 1 ArrowRight 0 Shift+0")
    expect(page.get_by_role("alert")).to_contain_text("replaced your labels on 2 frames")
    page.get_by_role("button", name="Undo this").dblclick()
    saved(page)
    assert spans_of(project, "t1.csv") == [(0, 2, 1), (2, 3, 0)]


def test_a_slow_reload_does_not_hold_a_label_back_while_the_playhead_moves(page, server, project):
    opens, held = intercept(page, "review/open"), []
    open_review(page, server, "t1.csv", frame=5)
    at_frame(page, 5)
    opens.append(held.append)
    page.evaluate("dispatchEvent(new Event('focus'))")
    wait_for_one(page, held)
    with page.expect_response("**/review/edit"):
        press(page, "1")
    page.mouse.click(*on_lane(page, "Probability", 0.8))
    held[0].continue_()
    saved(page)
    assert spans_of(project, "t1.csv") == [(5, 6, 1)]


def test_zoom_signs_on_the_digit_keys_of_other_keyboards_label_nothing(page, server, project):
    open_review(page, server, "t1.csv", frame=5)
    at_frame(page, 5)
    for key, code, shift in [("+", "Digit1", True), ("=", "Digit0", True), ("+", "Digit1", False)]:
        page.dispatch_event("body", "keydown", {"key": key, "code": code, "shiftKey": shift})
    press(page, "u")
    saved(page)
    assert spans_of(project, "t1.csv") == [(5, 6, -2)]
    assert project.expert.marks["t1.csv"].somewhere <= 0


def test_an_edit_whose_answer_is_lost_is_done_once(page, server, project):
    edits = intercept(page, "review/edit")
    open_review(page, server, "t0.csv")
    press(page, "1 End 1")
    saved(page)
    edits += 2 * [lambda route: (route.fetch(), route.abort())]
    press(page, "z")
    saved(page)
    assert not edits
    assert spans_of(project, "t0.csv") == [(0, 1, 1)]


def test_labels_and_sliders_outlive_a_killed_server(page, serve, project):
    first, edits = serve(project.folder), intercept(page, "review/edit")
    open_prior(page, first)
    slider(page, "Share of time").press("PageUp")
    saved(page)
    share = project.prior.prevalence
    go_to(page, "Review")
    page.get_by_role("button", name="t2.csv").click()
    showing(page, "t2.csv")
    press(page, "1")
    saved(page)

    edits += 1000 * [lambda route: route.abort()]
    press(page, "ArrowRight u ArrowRight 0 ArrowRight 1 z")
    expect(page.get_by_role("status", name="Saving")).to_contain_text("4 not saved yet")
    first.kill()
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("about:blank")
    edits.clear()
    open_review(page, serve(project.folder, port=first.port), "t2.csv")
    saved(page)
    assert spans_of(project, "t2.csv") == [(0, 1, 1), (1, 2, -2), (2, 3, 0)]
    go_to(page, "Prior")
    expect(slider(page, "Share of time")).to_have_attribute("aria-valuetext", f"{share:.0%}")


def test_a_queue_is_recorded_as_the_origin_and_the_gallery_is_not(page, server, project):
    open_review(page, server, "t0.csv")
    first = project.recordings[project.review.queue("random")[0].recording].name
    page.get_by_label("Queue").select_option("random")
    showing(page, first)
    press(page, "Shift+0 g")
    gallery = page.get_by_role("dialog")
    gallery.get_by_label("Search").fill("&AMP;")
    page.keyboard.press("Enter")
    expect(gallery).to_contain_text("1 of 8 recordings")
    gallery.get_by_role("button", name=ODD_NAME).click()
    expect(gallery).to_be_hidden()
    showing(page, ODD_NAME)
    page.get_by_role("button", name=f"Label as {FINDING}").click()
    saved(page)
    assert project.expert.of(first).spans[0].origin == "random"
    assert project.expert.of(ODD_NAME).spans[0].origin == "manual"
    expect(page.locator(".dg b", has_text=re.compile("^x$"))).to_have_count(0)

    page.wait_for_url(re.compile("recording=%3D1"))
    page.reload()
    showing(page, ODD_NAME)


def test_labels_from_the_teaching_queue_label_the_rest_with_no_sources(page, server, project):
    project.update_settings(disabled=project.source_names())
    lessons, held = intercept(page, "review/lesson"), []
    open_review(page, server, "t0.csv")
    why, queue = (page.get_by_role("region", name=n) for n in ("Why this label?", "Watch next"))
    expect(why).to_contain_text("Teach it by example")
    learned(page)
    first = project.recordings[project.review.queue("teaching")[0].recording].name
    queue.get_by_role("button", name="teach the most").click()
    showing(page, first)

    # While the learner is held up, keys go on and the open recording follows them.
    lessons.append(held.append)
    press(page, "1")
    wait_for_one(page, held)
    expect(page.get_by_role("status", name="Learner")).to_have_text("Learning…")
    press(page, "End 1 Home e")
    at_frame(page, project.recording(first).frames - 1)
    assert project.expert.of(first).spans[0].origin == "teaching"
    press(page, "z z")
    saved(page)
    held[0].continue_()
    learned(page)
    expect(queue.locator("[aria-current=true]")).to_contain_text(first)

    project.split.assign({"t0.csv": "dev", "t1.csv": "dev", "t2.csv": "test", "t3.csv": "dev"})
    project.review.label_whole("t0.csv", 0)
    project.review.label_span("t1.csv", *EPISODE, 1)
    project.review.label_rest("t1.csv", 0, FRAMES)
    open_review(page, server, "t2.csv")
    press(page, "r")
    expect(learned(page)).to_contain_text("test patient")
    expect(queue.get_by_role("button", name="t5.csv").first).to_be_visible()
    expect(queue.get_by_role("button", name="t2.csv")).to_have_count(0)

    open_review(page, server, "t3.csv", frame=EPISODE[0] - 10)
    learned(page)
    press(page, "i End o 1 r")
    learned(page).get_by_role("button", name="Show the frames that changed").click()
    expect(page.get_by_label("Queue")).to_have_value("changed")
    expect(page.get_by_role("status", name="Marked frames")).to_contain_text("frames")
    expect(why).to_contain_text("Learned from your labels")
    link = why.get_by_role("group", name="Most alike").get_by_role("link", name="t3.csv").first
    link.click()
    showing(page, "t3.csv")


def test_a_sensor_shows_its_channels_and_a_note_its_tokens(page, server, project):
    page.goto(server.url("review", recording="gone.mp4"))
    expect(page.get_by_role("alert")).to_contain_text("no recording named 'gone.mp4'")
    channels = page.get_by_role("group", name="Channels").locator(".dg-names [title]")
    expect(channels).to_have_text(["x", "y", "z"])
    page.get_by_role("button", name="Signals").click()
    page.get_by_role("checkbox", name="level").check()
    expect(page.get_by_role("group", name="Timeline")).to_contain_text("level")
    assert all(drawn(page, "line null"))

    page.get_by_role("button", name="u.txt").click()
    note = page.get_by_role("document", name="Note")
    expect(note).to_contain_text("No <i>murmur</i> was heard.")
    drag(page, along(note.get_by_text("mild"), 0.5), along(note.get_by_text("asthma"), 0.5))
    page.mouse.up()
    press(page, "1")
    saved(page)
    frames = project.recording("u.txt").frames
    assert spans_of(project, "u.txt") == [(frames - 4, frames - 2, 1)]


def test_a_slider_refits_while_it_is_held_and_saves_when_let_go(page, server, project):
    open_prior(page, server)
    expect(page.get_by_text("estimated from the votes")).to_have_count(3)
    page.get_by_role("button", name="Play").click()
    before, episode = drawn(page, "line 1"), slider(page, "Typical episode")
    drag(page, along(episode, 0.5), along(episode, 0.04))
    expect(page.get_by_text("set by you")).to_have_count(1)
    assert drawn(page, "line 1") != before
    assert project.settings.prior == {}
    page.mouse.up()
    expect(page.get_by_role("status", name="Whole project")).to_contain_text("change flipped")
    assert list(project.settings.prior) == ["episode_seconds"]
    expect(page.get_by_role("button", name="Pause")).to_be_visible()

    slider(page, f"Pattern {FINDING}, {FINDING}, {FINDING}").press("PageUp")
    expect(page.get_by_text("from the pattern table")).to_have_count(3)
    saved(page)
    assert list(project.settings.prior) == ["patterns"]
    page.get_by_role("button", name="Undo").dblclick()
    expect(page.get_by_text("estimated from the votes")).to_have_count(3)
    assert project.settings.prior == {}


def test_a_held_slider_reads_as_it_stands_and_a_figure_far_from_the_votes_is_noticed(
    page, server, project
):
    previews, held = intercept(page, "prior/preview"), []
    open_prior(page, server)
    throttle(page, 2)
    share = slider(page, "Share of time")
    previews.append(held.append)
    drag(page, along(share, 0.5), along(share, 0.7))
    wait_for_one(page, held)
    shown = share.locator("+ output").inner_text()
    held[0].continue_()
    page.mouse.up()
    expect(page.get_by_role("note")).to_contain_text("but the votes suggest")
    assert shown == f"{project.prior.prevalence:.0%}"
    page.get_by_role("button", name="Uniform").dblclick()
    saved(page)
    assert len(project.prior_editor.history) == 2


def test_a_refused_prior_is_said_to_be_unsaved_though_its_preview_answers_last(
    page, server, project
):
    previews, held = intercept(page, "prior/preview"), []
    project.update_settings(prior={"episode_seconds": 1})
    open_prior(page, server)
    expect(page.get_by_text("set by you")).to_have_count(1)
    previews.append(held.append)
    slider(page, "Shortest episode").press("End")
    refusal = re.compile("is longer than.*not saved")
    expect(page.get_by_role("alert")).to_contain_text(refusal)
    wait_for_one(page, held)
    held[0].continue_()
    expect(slider(page, "Shortest episode")).to_have_value("0")
    assert refusal.search(page.get_by_role("alert").inner_text())
    assert project.settings.prior == {"episode_seconds": 1}
