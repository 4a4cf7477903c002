"""Rows, annotations and values."""
