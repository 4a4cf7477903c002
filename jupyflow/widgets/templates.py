"""The templates panel: workflows to start from, and saving one's own."""

from collections.abc import Callable
from functools import partial

import ipywidgets as w

from jupyflow import templates
from jupyflow.api.workflow import Workflow
from jupyflow.display.summaries import one_line
from jupyflow.widgets.addresses import addressed
from jupyflow.widgets.pacing import overheard
from jupyflow.widgets.panel import Box, Panel, Text, button, showing


class Templates(Panel):
    """A card for each template. `on_choose` gets a name. With a workflow, that can be saved."""

    def __init__(self, on_choose: Callable[[str], object], flow: Workflow | None = None) -> None:
        self._on_choose, self._flow = on_choose, flow
        self.message, self.cards = Text(classes="jf-muted"), Box(classes="jf-cards")
        self.name = w.Text(placeholder="Name for a template", _dom_classes=["jf-grow", "jf-search"])
        self.save = button(self._save, "Keep this workflow as a template", text="Save")
        saving = Box([self.name, self.save], "jf-line")
        showing(saving, flow is not None)
        super().__init__([self.message, self.cards, saving])
        self.refresh()

    def refresh(self) -> None:
        self.cards.hold(*map(self._card, templates.list()))

    def _card(self, template: templates.Template) -> Box:
        choose = partial(self._try, partial(self._on_choose, str(template)))
        use = button(choose, "Use this template", text="Use")
        head = [
            Text(template, "jf-heading jf-grow"),
            addressed(use, template=str(template), control="use"),
        ]
        if template.path is not None:
            delete = partial(self._try, partial(templates.delete, template))
            sure = button(
                delete, "It cannot be undone", text="Delete", classes="jf-failures jf-gone"
            )
            ask = partial(showing, sure, True)
            head[1:1] = [sure, button(ask, "Delete this template", "trash", classes="jf-quiet")]
        summary = Text(one_line(template.summary, 240), "jf-muted")
        return Box([Box(head, "jf-line"), summary], "jf-column jf-card")

    def _save(self) -> None:
        assert self._flow is not None
        self._try(partial(templates.save, self._flow, self.name.value.strip() or None))

    def _try(self, action: Callable[[], object]) -> None:
        try:
            with overheard() as said:
                action()
            self.message.say(said(), problem=bool(said()))
            self.refresh()
        except Exception as error:
            self.message.fail(error)
