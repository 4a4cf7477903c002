"""Matching, grouping and sweeps: annotations in, steps out."""
