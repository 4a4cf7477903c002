"""One value with its annotations."""

from typing import Any

from jupyflow.data.annotations import bare
from jupyflow.data.spelling import Annotation, as_annotation


class _ByName(dict[str, Annotation]):
    """A row's annotations, in which `"#well"` finds `"well"`."""

    def __missing__(self, name: str) -> Annotation:
        if bare(name) == name:
            raise KeyError(name)
        return self[bare(name)]

    def __contains__(self, name: object) -> bool:
        return super().__contains__(bare(str(name)))

    def get(self, name: str, default: Any = None, /) -> Any:
        return super().get(bare(name), default)


class Row:
    """A value with its annotations. A step that returns one adds plain annotations to its row.

    Examples
    --------
    >>> row = Row(41, quality="good")
    >>> row.value, row.annotations["quality"]
    (41, 'good')
    """

    __slots__ = ("annotations", "value")

    def __init__(self, value: Any, /, **annotations: Any) -> None:
        self.value = value
        self.annotations: dict[str, Annotation] = _ByName()
        for name, given in annotations.items():
            try:
                self.annotations[name.removeprefix("#")] = as_annotation(given)
            except TypeError as error:
                raise TypeError(f"jf.Row cannot take {name!r}: {error}.") from None

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Row):
            return NotImplemented
        return self.annotations == other.annotations and bool(self.value == other.value)

    def __repr__(self) -> str:
        named = "".join(f", {name}={value!r}" for name, value in self.annotations.items())
        return f"Row({self.value!r}{named})"
