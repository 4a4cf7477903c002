"""The wording that jupyflow's errors share, for nodes and plug-ins to use as well.

>>> from jupyflow.messages import counted, listing
>>> f"{counted(2, 'column')}: {listing(['area', 'mean'])}"
'2 columns: area, mean'
"""

from jupyflow.data.errors import counted, listing, require, suggestion

__all__ = ["counted", "listing", "require", "suggestion"]
