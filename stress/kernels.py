"""A real Jupyter kernel, and what it holds of the system's resources."""

import ast
import sys
from collections import Counter

import jupyter_client
import psutil

_PATIENCE = 900  # seconds; only there to end a hang


class Kernel:
    def __init__(self, folder):
        self.manager = jupyter_client.KernelManager(kernel_name="python3")
        self.manager.kernel_spec.argv[0] = sys.executable
        self.manager.start_kernel(cwd=folder, extra_arguments=["--HistoryManager.enabled=False"])
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(timeout=_PATIENCE)
        self.process = psutil.Process(self.manager.provisioner.pid)
        self.heard = Counter()  # messages to the page, by kind

    def run(self, code, show="None"):
        """Run a cell, and give the value of an expression after it."""
        reply = self.client.execute_interactive(
            code,
            user_expressions={"value": f"repr({show})"},
            output_hook=lambda message: self.heard.update([message["msg_type"]]),
            timeout=_PATIENCE,
        )["content"]
        assert reply["status"] == "ok", "\n".join(reply["traceback"])
        answer = reply["user_expressions"]["value"]
        assert answer["status"] == "ok", answer
        return ast.literal_eval(ast.literal_eval(answer["data"]["text/plain"]))

    def holdings(self):
        """Count the megabytes, threads, open files and processes of it and its workers."""
        self.run("import gc; gc.collect();")
        family = [self.process, *self.process.children(recursive=True)]
        files = "num_handles" if sys.platform == "win32" else "num_fds"
        return {
            "megabytes": round(sum(each.memory_info().rss for each in family) / 1e6),
            "threads": sum(each.num_threads() for each in family),
            "files": sum(getattr(each, files)() for each in family),
            "processes": len(family),
        }

    def close(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel()
