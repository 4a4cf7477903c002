"""Which texts could name a file, judged without asking the file system."""

_LONGEST_PATH = 1024


def might_be_path(text: str) -> bool:
    """Whether a text could name a file or folder. A bare word can; `"/"` and `"."` only join."""
    return (
        len(text) <= _LONGEST_PATH
        and "\n" not in text
        and "\0" not in text
        and bool(text.strip("./\\ "))
    )
