"""`python -m jupyflow`, for where the command is not on the PATH."""

from jupyflow.cli import main

if __name__ == "__main__":
    main(prog_name="jupyflow")
