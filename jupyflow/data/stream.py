"""The annotation of a parameter or a result that is a stream."""

from collections.abc import Iterator

Stream = Iterator
"""`jf.Stream[T]` is an iterator of items. A parameter annotated with it gets the whole stream."""
