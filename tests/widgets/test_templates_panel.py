import jupyflow as jf
from jupyflow.widgets.templates import Templates
from tests.widgets.seeing import press, words


def test_a_template_is_saved_chosen_and_deleted_on_the_second_click(
    uncached, tmp_path, monkeypatch
):
    monkeypatch.setenv("JUPYFLOW_TEMPLATES", str(tmp_path))
    uncached.values([1])
    chosen = []
    panel = Templates(chosen.append, uncached)
    panel.name.value = "<b>mine"
    press(panel, "Save")
    press(panel, "Use")
    assert chosen == ["<b>mine"]
    uncached.values([2])
    press(panel, "Save")
    assert "another template" in words(panel.message)
    press(panel, "Delete this")
    assert "<b>mine" in jf.templates.list()
    press(panel, "It cannot be undone")
    assert "mine" not in words(panel)
