"""The `.jflow` file: a workflow as JSON, with the source of its functions and its results."""
