"""Copying the tutorial notebooks to a folder of the user's."""

from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from jupyflow.data.errors import NoFilesError
from jupyflow.formats.atomic import replacing


def _tutorials() -> list[Path]:
    checkout = Path(__file__).parents[2]
    if (checkout / "pyproject.toml").is_file() and (checkout / "notebooks").is_dir():
        return sorted((checkout / "notebooks").glob("*.ipynb"))
    installed = (Path(file.locate()) for file in metadata.files("jupyflow") or ())
    return sorted(path for path in installed if path.match("jupyflow/tutorials/*.ipynb"))


def copy_tutorials(folder: Path) -> Iterator[str]:
    """Copy those that the folder lacks, and say what became of each."""
    if not (sources := _tutorials()):
        raise NoFilesError("This installation of jupyflow has no tutorials. Install it anew.")
    for source in sources:
        target, content = folder.expanduser() / source.name, source.read_bytes()
        if not target.exists():
            with replacing(target) as hidden:
                hidden.write_bytes(content)
            yield f"Copied {target}"
        elif target.read_bytes() == content:
            yield f"Found {target}"
        else:
            yield f"Kept {target}, which differs from the tutorial. For a new copy, move it away."
