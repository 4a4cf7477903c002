"""Reading and working panels without a browser."""

import html
import re

import ipywidgets as w


def within(widget):
    """Give a widget and all in it that a page would show."""
    if "jf-gone" not in widget._dom_classes:
        yield widget
        for child in getattr(widget, "children", ()):
            yield from within(child)


def markup(widget):
    return " ".join(part.value for part in within(widget) if isinstance(part, w.HTML))


def words(widget):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup(widget))).split())


def lines(widget):
    """Give the cells of the tables that are shown, headings included."""
    return [
        [
            html.unescape(re.sub("<[^>]*>", "", cell))
            for cell in re.findall("<t[dh].*?</t[dh]>", line)
        ]
        for line in re.findall("<tr>(.*?)</tr>", markup(widget))
    ]


def press(widget, name, place=0):
    """Click the button whose text or tooltip starts so."""
    buttons = [part for part in within(widget) if isinstance(part, w.Button)]
    [b for b in buttons if b.description.startswith(name) or b.tooltip.startswith(name)][
        place
    ].click()


def the(kind, widget):
    return next(part for part in within(widget) if isinstance(part, kind))


def choose(menu, text):
    menu.index = [label for label, _ in menu.options].index(text)
