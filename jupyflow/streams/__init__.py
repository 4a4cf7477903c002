"""Pipes between generators: running the steps that streams join, as one task."""
