"""Running an outside program on a row's files."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Gt

import jupyflow as jf

File = str | os.PathLike[str]

_FIELD = re.compile(r"\{(\w+)\}")
_NEGATIVE_NUMBER = re.compile(r"-[0-9.]+([eE][+-]?[0-9]+)?")
_INTERPRETER = re.compile(r"(ba|da|k|z)?sh|cmd|powershell|pwsh|python[0-9.]*|r(script)?|perl|node")
_CODE_FOLLOWS = re.compile(r"-[a-z]?[ce]|/c|-command")
_LAST_WORDS = 4000  # characters of a failed program's output that the error quotes


@jf.node(family="common")
def run_program(
    files: File | Sequence[File],
    command: Sequence[File],
    output: str | None = None,
    timeout: Annotated[float, Gt(0)] | None = None,
    **values: Any,
) -> str | bytes:
    """Run a program on a file or a group of files, and give what it prints. No shell is used.

    Parameters
    ----------
    files
        They take the place of `{files}` in the command, or else follow it, as absolute paths.
    command
        The program and its arguments, as in `["Rscript", "count.R"]`.
    output
        For a program that writes its result to a file: that file's suffix. `{output}` in the
        command is then a temporary file, whose bytes are given. `.write(pattern)` saves them.
    timeout
        The seconds after which the program is ended, with all that it started.
    **values
        More files, texts or numbers, each for the `{name}` in the command that has its name.

    Examples
    --------
    >>> file = getfixture("tmp_path") / "-v.txt"
    >>> _ = file.write_text("four")
    >>> run_program(file, [sys.executable, "-c", "import sys; print(open(sys.argv[1]).read())"])
    'four\\n'
    """
    if isinstance(command, str | bytes | os.PathLike) or not len(command):
        raise jf.InputError(
            f'command is a list of the program and its arguments, as in ["Rscript", "count.R"], '
            f"not {command!r}."
        )
    parts = [os.fspath(part) if isinstance(part, os.PathLike) else str(part) for part in command]
    given = [files] if isinstance(files, str | os.PathLike) else list(files)
    if not all(isinstance(file, str | os.PathLike) for file in given):
        raise TypeError(f"A program is run on files, not on {files!r:.80}.\nUse .write() first.")
    if not any("{files}" in part for part in parts):
        parts.append("{files}")
    values["files"] = [Path(file) for file in given]
    if output is None:
        if any("{output}" in part for part in parts):
            raise jf.InputError('The command has {output}. Give its suffix, as in output=".csv".')
        return _run(_filled(parts, values), timeout)
    if not re.fullmatch(r"(\.\w+)+", output):
        raise jf.InputError(
            f'output is a suffix, such as ".csv", not {output!r}.\n'
            "To save the result under a name, add .write(pattern)."
        )
    with tempfile.TemporaryDirectory(prefix="jupyflow-program-") as folder:
        result = values["output"] = Path(folder, f"output{output}")
        print(_run(_filled(parts, values), timeout), end="")
        if not result.is_file():
            raise RuntimeError(f"{parts[0]} ended well, but wrote no file at {{output}}.")
        return result.read_bytes()


def _filled(parts: list[str], values: Mapping[str, Any]) -> list[str]:
    """Fill in the fields that have a value. Other braces are the program's own."""
    used = {name for part in parts for name in _FIELD.findall(part)}
    if unused := [name for name in values if name not in used]:
        raise jf.InputError(f"{unused[0]} was given, but the command has no {{{unused[0]}}}.")
    arguments: list[str] = []
    for place, part in enumerate(parts):
        if values.keys().isdisjoint(_FIELD.findall(part)):
            arguments.append(part)
            continue
        _check_not_code(parts, place)
        for argument in _expanded(part, values):
            is_option = argument.startswith("-") and not _NEGATIVE_NUMBER.fullmatch(argument)
            if is_option and not part.startswith("-") and "--" not in parts[:place]:
                raise jf.InputError(
                    f"{part} is {argument!r}, which {parts[0]} would take for an option.\n"
                    f'Join it to its option, as in "--name={part}", or put "--" before it.'
                )
            arguments.append(argument)
    return arguments


def _expanded(part: str, values: Mapping[str, Any]) -> Iterator[str]:
    """Give an argument once, or once for each member of the group that it names."""
    groups = [n for n in _FIELD.findall(part) if isinstance(values.get(n), list | tuple | jf.Rows)]
    if groups:
        for member in values[groups[0]]:
            yield from _expanded(part, {**values, groups[0]: member})
    else:
        yield _FIELD.sub(lambda f: _text(f[1], values[f[1]]) if f[1] in values else f[0], part)


def _text(name: str, value: Any) -> str:
    if isinstance(value, os.PathLike):
        return str(Path(value).absolute())  # which never starts with "-"
    if value is None or isinstance(value, Mapping | bytes) or getattr(value, "ndim", None):
        raise TypeError(f"{{{name}}} must be a file, a text or a number, not {value!r:.80}.")
    return str(value)


def _check_not_code(parts: list[str], place: int) -> None:
    program = Path(parts[0]).name.lower().removesuffix(".exe")
    if (
        _INTERPRETER.fullmatch(program)
        and _CODE_FOLLOWS.fullmatch(parts[place - 1].lower())
        and all(part.startswith(("-", "/c")) for part in parts[1:place])  # no script came first
    ):
        raise jf.InputError(
            f"{parts[0]} would run {parts[place]!r} as code, with whatever fills it in.\n"
            "Put the field in an argument of its own after the code, and read it there."
        )


def _run(arguments: list[str], timeout: float | None) -> str:
    program = arguments[0]
    is_batch_file = sys.platform == "win32" and program.lower().endswith((".bat", ".cmd"))
    if is_batch_file and re.search(r'[&|<>^%!"\r\n]', "".join(arguments[1:])):
        raise jf.InputError(f"Windows runs {program} in a shell, which would act on {arguments}.")
    try:
        process = subprocess.Popen(
            arguments,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="backslashreplace",
            start_new_session=True,
        )
    except FileNotFoundError:
        raise FileNotFoundError(
            f"There is no program {program!r}.\nInstall it, or give its whole path. "
            "Each argument is an element of its own in command=[...]."
        ) from None
    with process, contextlib.ExitStack() as guards:
        try:
            printed, complaints = _output(process, timeout, guards)
        except BaseException:
            _end(process)
            raise
    if code := process.returncode:
        how = f"exit status {code}" if code > 0 else f"signal {-code} ({signal.strsignal(-code)})"
        raise RuntimeError(
            f"{shlex.join(arguments)} failed with {how}.{_quoted(complaints or printed)}"
        )
    print(complaints, end="", file=sys.stderr)
    return printed


def _output(
    process: "subprocess.Popen[str]", timeout: float | None, guards: contextlib.ExitStack
) -> tuple[str, str]:
    start, guarded = time.monotonic(), sys.platform == "win32"
    while True:
        try:
            return process.communicate(timeout=0.05)  # short waits let an interrupt in
        except subprocess.TimeoutExpired as waiting:
            if jf.stopping():
                raise InterruptedError(f"{waiting.cmd[0]} was ended, as the run stopped.") from None
            if not guarded:  # only now, so that a quick program does not pay for it
                guards.enter_context(_guard(process.pid))
                guarded = True
            if timeout is not None and time.monotonic() - start > timeout:
                said = (waiting.stderr or b"").decode(errors="backslashreplace")
                raise TimeoutError(
                    f"{shlex.join(waiting.cmd)} was ended after {timeout:g} s.{_quoted(said)}"
                ) from None


@contextlib.contextmanager
def _guard(group: int) -> Iterator[None]:
    """Have a process group killed if this process dies, as a worker does when its time is up."""
    waiter = ["/bin/sh", "-c", 'read line; kill -s KILL -- "-$0"', str(group)]
    with subprocess.Popen(waiter, stdin=subprocess.PIPE, start_new_session=True) as guard:
        try:
            yield
        finally:
            guard.kill()


def _quoted(said: str) -> str:
    return f" It said:\n{said[-_LAST_WORDS:].rstrip()}" if said.strip() else ""


def _end(process: "subprocess.Popen[str]") -> None:
    """End a program, its descendants, and the orphans in its process group."""
    import psutil

    family = []
    with contextlib.suppress(psutil.Error):
        family = psutil.Process(process.pid).children(recursive=True)
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    for member in family:
        with contextlib.suppress(psutil.Error):
            member.kill()
    process.wait()
