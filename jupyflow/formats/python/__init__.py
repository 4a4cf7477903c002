"""Workflows, functions and values as Python text, and that text read back."""
