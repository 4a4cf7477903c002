"""The fluent surface: workflows, outputs, runs and their results."""
