"""Importing the workflows of INCF's Workflow Designer."""

from jupyflow.designer.diagrams import is_designer_file
from jupyflow.designer.importing import import_designer

__all__ = ["import_designer", "is_designer_file"]
