"""Run the benchmarks that are named, or all, and print their results as a Markdown table."""

import compileall
import sys
import tempfile
from pathlib import Path

import jupyflow
from benchmarks import cached, uncached


def main(names: list[str]) -> int:
    known = {run.__name__: run for run in (*uncached.BENCHMARKS, *cached.BENCHMARKS)}
    if unknown := [name for name in names if name not in known]:
        sys.exit(f"There is no benchmark {unknown[0]!r}. There are: {', '.join(known)}")
    # As pip does. An editable install may have no bytecode, where the peers have theirs.
    compileall.compile_dir(Path(jupyflow.__file__).parent, quiet=1)
    print("| Work | jupyflow | Against | Ratio | Target |\n|---|---|---|---|---|")
    missed = 0
    for name in names or known:
        with tempfile.TemporaryDirectory() as folder:
            for result in known[name](Path(folder)):
                print(result, flush=True)
                missed += not result.met
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
