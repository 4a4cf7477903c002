"""Run the benchmarks that are named, or all, and print their results as a Markdown table."""

import compileall
import importlib
import pkgutil
import sys
import tempfile
from pathlib import Path

import jupyflow


def main(names: list[str]) -> int:
    """A name is that of a benchmark, or of a module whose `BENCHMARKS` lists some."""
    known = {}
    for found in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if found.name != "__main__":
            module = importlib.import_module(f"benchmarks.{found.name}")
            known |= {(found.name, run.__name__): run for run in getattr(module, "BENCHMARKS", ())}
    choices = list(dict.fromkeys(name for pair in known for name in pair))
    if unknown := [name for name in names if name not in choices]:
        sys.exit(f"There is no benchmark {unknown[0]!r}. There are: {', '.join(choices)}")
    # As pip does. An editable install may have no bytecode, where the peers have theirs.
    compileall.compile_dir(Path(jupyflow.__file__).parent, quiet=1)
    print("| Work | jupyflow | Against | Ratio | Target |\n|---|---|---|---|---|")
    missed = 0
    for pair, run in known.items():
        if names and set(pair).isdisjoint(names):
            continue
        with tempfile.TemporaryDirectory() as folder:
            for result in run(Path(folder)):
                print(result, flush=True)
                missed += not result.met
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
