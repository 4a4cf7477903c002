"""The `jupyflow` command. Each subcommand imports what it needs, so that help starts at once."""

import contextlib
import io
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import jupyflow as jf

_FOLDER = click.Path(file_okay=False, path_type=Path)
_file = click.argument("file", type=click.Path(readable=False, path_type=Path))


@contextlib.contextmanager
def _without_traceback() -> Iterator[None]:
    """Put errors and warnings in plain words."""

    def warn(message: object, *_: object, **__: object) -> None:
        click.echo(f"Warning: {message}", err=True)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = warn
            yield
    except BrokenPipeError:  # as after `| head`, which click passes over in silence
        raise
    except (jf.JupyflowError, ModuleNotFoundError, OSError) as error:
        raise click.ClickException(str(error)) from None


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(jf.__version__, prog_name="jupyflow")
def main() -> None:
    """Write a function for one image or recording, and run it on all of them.

    To make a FILE for these commands, call flow.save("plate.jflow") in Python.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, a pipe has a narrow encoding
        sys.stdout.reconfigure(errors="backslashreplace")


@main.command(
    epilog="""\b
Examples:
  jupyflow run plate.jflow
  jupyflow run plate.jflow --set folder=/data/plate7 --set sigma=1.5 --out doses.csv
  jupyflow run plate.jflow counts --where well=A01,A02 --where channel=1
  jupyflow run plate.jflow masks counts --out results --scheduler tcp://HOST:8786

Ctrl-C and SIGTERM keep the finished steps in the cache, and save the rows so far beside --out, as
in doses.partial.csv. The exit status is 1 if a step failed or the input was wrong, 2 for a slip in
the command, and 128 plus the signal's number after a stop."""
)
@_file
@click.argument("nodes", nargs=-1, metavar="[NODE]...")
@click.option("--all", "every", is_flag=True, help="Give the table of every node.")
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    help="Give a param, or NODE.PARAMETER, another value of its type. May repeat.",
)
@click.option(
    "--set-file",
    "settings_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="PATH",
    help="Read such settings from a .toml or .json file. --set wins over it.",
)
@click.option(
    "--where",
    "conditions",
    multiple=True,
    metavar="KEY=VALUE",
    help="Run only these rows. A,B means either. May repeat.",
)
@click.option(
    "-o",
    "--out",
    metavar="PATH",
    help="Save as a .csv, .tsv, .xlsx or .parquet file, or as a folder. With -, print CSV.",
)
@click.option(
    "-j",
    "--workers",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="Run at most N steps at once. By default, one for each core.",
)
@click.option(
    "--scheduler",
    default="auto",
    metavar="ADDRESS",
    help="A dask cluster's address or scheduler file; or auto, serial, threads or processes.",
)
@click.option("--plan", is_flag=True, help="Show the steps and what is cached, and run none.")
@click.option("-q", "--quiet", is_flag=True, help="Report nothing but failures and missing rows.")
def run(**given: Any) -> None:
    """Run a workflow's end nodes, or those named.

    FILE is a .jflow file, or a .json file of the Workflow Designer. The code in it runs, as a
    script's would. Results go to stdout, and progress to stderr.
    """
    try:
        with _without_traceback():
            from jupyflow.cli.running import Command

            status = Command(**given).carry_out()
    except KeyboardInterrupt:
        click.echo("Stopped.", err=True)
        status = 130
    sys.exit(status)


@main.command(epilog="Example: jupyflow show plate.jflow --picture plate.svg")
@_file
@click.option(
    "--picture",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="PATH",
    help="Also draw it, in this .svg file.",
)
def show(file: Path, picture: Path | None) -> None:
    """List a workflow's nodes and params. Nothing in the file runs."""
    if picture is not None and picture.suffix.lower() != ".svg":
        raise click.BadParameter("its name must end in .svg.", param_hint="--picture")
    with _without_traceback():
        from jupyflow.cli.showing import description, draw

        flow = jf.load(file)
        click.echo(description(flow))
        if picture is not None:
            draw(flow, picture)


@main.command(epilog="Example: jupyflow code plate.jflow > plate.py")
@_file
def code(file: Path) -> None:
    """Print a workflow as a Python script. Nothing in the file runs."""
    with _without_traceback():
        click.echo(jf.load(file).to_code().encode(), nl=False)  # Python reads scripts as UTF-8


@main.command()
@click.option("--folder", type=_FOLDER, help="Keep the plate in this new or empty folder.")
@click.option("--notebooks", type=_FOLDER, help="Copy the tutorials to this folder instead.")
def demo(folder: Path | None, notebooks: Path | None) -> None:
    """Analyse a small generated plate, or copy the tutorials."""
    import tempfile

    if notebooks is not None:
        from jupyflow.cli.tutorials import copy_tutorials

        with _without_traceback():
            click.echo("\n".join(copy_tutorials(notebooks)))
        if folder is None:
            return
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
