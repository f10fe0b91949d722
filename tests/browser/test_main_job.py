"""The tutorial, followed in one tab: rules, teach, check and results."""

import numpy as np

from dugong_core.demo import write_demo
from dugong_core.evaluation.metrics import f1
from tests.browser.driver import settle
from tests.browser.tutorial import Follower

# The demo's first loops, to save time. `python -m docs.screenshots` follows it on all 36.
LOOPS, SHARE_LABELLED = 14, 0.5


def marked(frames, spans):
    labels = np.zeros(frames, int)
    for start, stop in spans:
        labels[start:stop] = 1
    return labels


def test_the_tutorial_ends_well(page, serve, tmp_path):
    project = write_demo(tmp_path / "demo", recordings=LOOPS)
    project.run()
    page.goto(serve(project.folder).url())
    settle(page)
    follower = Follower(page, project, share=SHARE_LABELLED)
    follower.follow()

    exported = {each.name: [] for each in project.recordings}
    for row in follower.episodes:
        exported[row["recording"]].append((int(row["start_frame"]), int(row["stop_frame"])))
    labelled = set(project.expert.marks)
    assert len(labelled) == 9
    assert all(exported[name] == follower.leaks[name] for name in labelled)

    truth, found = (
        np.concatenate([marked(each.frames, spans[each.name]) for each in project.recordings])
        for spans in (follower.leaks, exported)
    )
    assert f1(truth, found) > 0.9
    assert follower.f1 > 75
