"""The names in use among nodes, and the next free one."""

from collections import Counter


class Names:
    """Counts how often each name is in use."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()
        self._numbers: dict[str, int] = {}  # by stem: all numbers below this one are taken

    def add(self, name: str) -> None:
        self._uses[name] += 1

    def remove(self, name: str) -> None:
        self._uses[name] -= 1
        stem, _, number = name.rpartition("_")
        if stem in self._numbers and number.isdecimal():
            self._numbers[stem] = max(2, min(self._numbers[stem], int(number)))

    def free(self, wanted: str) -> str:
        """Give the name, with `_2` and so on if it is taken."""
        if not self._uses[wanted]:
            return wanted
        number = self._numbers.get(wanted, 2)
        while self._uses[f"{wanted}_{number}"]:
            number += 1
        self._numbers[wanted] = number
        return f"{wanted}_{number}"
