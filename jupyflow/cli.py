"""The `jupyflow` command."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click

import jupyflow as jf

_FOLDER = click.Path(file_okay=False, path_type=Path)


@contextlib.contextmanager
def _without_traceback() -> Iterator[None]:
    try:
        yield
    except (jf.JupyflowError, ModuleNotFoundError, OSError) as error:
        raise click.ClickException(str(error)) from None


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(jf.__version__, prog_name="jupyflow")
def main() -> None:
    """Write a function for one image or recording, and run it on all of them."""


@main.command()
@click.option("--folder", type=_FOLDER, help="Keep the plate in this new or empty folder.")
def demo(folder: Path | None) -> None:
    """Generate a small plate, analyse it and print a dose table."""
    from jupyflow import demo

    with _without_traceback(), tempfile.TemporaryDirectory() as temporary:
        plate = demo.make_plate(folder or temporary)
        flow = demo.workflow(plate, cache=folder is not None)
        click.echo("GFP in the nuclei over GFP around them, by dose and by smoothing:\n")
        click.echo(flow["mean"].run())


@main.group()
def cache() -> None:
    """Look at the cache, or empty it."""


_cache_folder = click.option("--folder", type=_FOLDER, help="A workflow's own cache folder.")


@cache.command()
@_cache_folder
def info(folder: Path | None) -> None:
    """Show where the cache is and how much it holds."""
    with _without_traceback():
        click.echo(jf.cache.info(folder))


@cache.command()
@_cache_folder
def clear(folder: Path | None) -> None:
    """Remove all cached results."""
    with _without_traceback():
        jf.cache.clear(folder)
        click.echo(jf.cache.info(folder))
