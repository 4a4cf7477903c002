import jupyflow as jf
from jupyflow.widgets.jobs import Jobs
from tests.widgets.seeing import markup, press, words


def test_a_run_is_followed_stopped_and_opened(uncached):
    @jf.node(live=True)
    def waiting():
        yield 1
        jf.stopping(60)

    opened = []
    run = uncached.add(waiting).named("<img>").start(progress=False)
    panel = Jobs(opened.append)
    first = panel.lines.children[0]
    assert words(first).startswith("<img> running")
    assert "<img>" not in markup(panel)
    press(first, "Stop")
    panel.follower.wait()
    assert words(first).startswith("<img> stopped")
    press(first, "Open")
    assert opened == [run]
