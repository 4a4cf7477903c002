"""What the header of an EDF or BDF file says, and MNE does not pass on."""

from pathlib import Path

_NOTES = ("EDF Annotations", "BDF Annotations")


class EdfHeader:
    """The fields that tell of units, rates, pauses and the length."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            general = file.read(256)
            count = int(_text(general[252:]))
            signals = file.read(256 * count)

        def column(start: int, width: int) -> list[str]:
            places = range(start * count, (start + width) * count, width)
            return [_text(signals[at : at + width]) for at in places]

        self._path, self._start = path, 256 * (count + 1)
        self._is_note = [label in _NOTES for label in column(0, 16)]
        self._sizes = [int(n) * (3 if general[0] == 255 else 2) for n in column(216, 8)]
        self._records = (path.stat().st_size - self._start) // sum(self._sizes)
        self._seconds = float(_text(general[244:252]))
        self._may_pause = general[195:197] == b"+D" and any(self._is_note)
        channels = [at for at in range(count) if not self._is_note[at]]
        units = column(96, 8)
        self.units = [units[at] for at in channels]
        self.one_rate = len({self._sizes[at] for at in channels}) <= 1
        self.cut_short = self._records < int(_text(general[236:244]))

    def has_pauses(self) -> bool:
        """Compare the time stamps of the first and the last record."""
        if not self._may_pause:
            return False
        within, last = sum(self._sizes[: self._is_note.index(True)]), self._records - 1
        stamps = []
        with self._path.open("rb") as file:
            for record in (0, last):
                file.seek(self._start + record * sum(self._sizes) + within)
                stamps.append(float(file.read(64).partition(b"\x14")[0]))
        return abs(stamps[1] - stamps[0] - last * self._seconds) > 1e-3


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].strip().decode("latin-1")
