"""A page of JupyterLab with an editor in it, as a user works it."""

import json

from playwright.sync_api import expect

from benchmarks.lab import wait_until_idle

CURRENT = "jupyterapp.shell.currentWidget"


class Lab:
    def __init__(self, page, server):
        self.page, self.server = page, server
        self.surface = page.locator(".jf-surface:visible").first

    def visit(self, path="lab?reset"):
        self.page.goto(
            f"{self.server.url}/{path}{'&' if '?' in path else '?'}token={self.server.token}"
        )
        self.started()

    def started(self):
        self.page.wait_for_function("window.jupyterapp")
        self.page.evaluate("""async () => {
            await jupyterapp.restored;
            const follow = (widget) => widget?.context?.saveState.connect(
                (context, state) => { context.saving = state === "started"; }
            );
            follow(jupyterapp.shell.currentWidget);
            jupyterapp.shell.currentChanged.connect((_, change) => follow(change.newValue));
        }""")

    def command(self, name, **arguments):
        self.page.evaluate(
            "([n, a]) => jupyterapp.commands.execute(n, a).then(() => {})", [name, arguments]
        )

    def open(self, path):
        self.command("docmanager:open", path=path)
        self.idle()

    def idle(self):
        wait_until_idle(self.page)

    def close_all(self):
        self.page.evaluate("""async () => {
            const widgets = [...jupyterapp.shell.widgets("main")];
            while (widgets.some((widget) => widget.context?.saving)) {
                await new Promise((done) => setTimeout(done, 20));
            }
            for (const widget of widgets) widget.dispose();
            await jupyterapp.serviceManager.sessions.shutdownAll();
        }""")

    def saved(self):
        """Wait until the plug-in has saved the document."""
        self.page.wait_for_function(f"!{CURRENT}.context.model.dirty && !{CURRENT}.context.saving")

    def reload(self):
        self.page.reload()
        self.started()

    # The notebook

    def cells(self):
        return self.page.evaluate(f"[...{CURRENT}.model.cells].map(c => c.sharedModel.getSource())")

    def wait_for_code(self, text, whole=False):
        """Wait until the workflow's cell, which is the second, has a text."""
        source = f"{CURRENT}.model.cells.get(1).sharedModel.getSource()"
        check = f"{source} === text" if whole else f"{source}.includes(text)"
        self.page.wait_for_function(f"text => {check}", arg=text)

    def set_cell(self, index, text):
        self.page.evaluate(
            f"text => {CURRENT}.model.cells.get({index}).sharedModel.setSource(text)", text
        )

    def run_cell(self, index, wait=True):
        self.page.evaluate(
            f"""async () => {{
                {CURRENT}.content.deselectAll();
                {CURRENT}.content.activeCellIndex = {index};
                const done = jupyterapp.commands.execute("notebook:run-cell");
                if ({json.dumps(wait)}) await done;
            }}"""
        )

    def run_all(self):
        self.command("notebook:run-all-cells")

    def restart(self):
        self.page.evaluate(f"{CURRENT}.context.sessionContext.restartKernel()")
        self.idle()

    def value(self, expression):
        """Give the repr of a Python expression in the kernel."""
        reply = self.page.evaluate(
            f"""async code => (await {CURRENT}.context.sessionContext.session.kernel.requestExecute(
                {{code: "", silent: true, user_expressions: {{it: code}}}}
            ).done).content.user_expressions.it""",
            f"repr({expression})",
        )
        assert reply["status"] == "ok", reply
        return reply["data"]["text/plain"][1:-1]

    # The editor

    def node(self, name):
        return self.surface.locator(f".jf-box[data-name={json.dumps(name)}]")

    def select(self, name):
        self.node(name).locator("header").click()

    def port(self, name, label="output"):
        return self.node(name).locator(f'[data-port="{label}"]')

    def status(self, name):
        return self.node(name).locator("footer")

    def tool(self, label):
        self.surface.get_by_role("button", name=label, exact=True).click()

    def choose(self, *names):
        """Click through the open list: a family, then a node."""
        for name in names:
            option = f'.jf-picker [role=option]:has(.jf-choice:text-is("{name}"))'
            self.surface.locator(option).last.click()

    def search(self, text):
        self.surface.get_by_role("combobox").fill(text)
        expect(self.surface.get_by_role("option").first).to_contain_text(text.split()[-1])
        self.page.keyboard.press("Enter")

    def middle(self, locator):
        locator.scroll_into_view_if_needed()
        box = locator.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def drag(self, locator, by=None, to=None):
        x, y = self.middle(locator)
        end = self.middle(to) if to else (x + by[0], y + by[1])
        self.page.mouse.move(x, y)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=4)
        self.page.mouse.up()

    def field(self, name):
        return self.page.locator(f'.jf-side .jf-field:has(.jf-field-name:has-text("{name}"))').first

    def layout(self):
        return self.surface.locator(".react-flow__node-box").evaluate_all(
            "a => Object.fromEntries(a.map(n => [n.firstChild.dataset.name, n.style.transform]))"
        )
