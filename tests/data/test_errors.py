import subprocess
import sys


def test_ipython_shows_the_users_line_and_the_message_alone(tmp_path):
    line = "jf.Workflow().values([1]).where(well=1).run()"
    command = ["-m", "IPython", f"--ipython-dir={tmp_path}", "-c", f"import jupyflow as jf\n{line}"]
    shown = subprocess.run([sys.executable, *command], capture_output=True, text=True).stdout
    assert f"---> {line}" in shown
    assert "needs the annotation 'well'" in shown and "planner" not in shown
