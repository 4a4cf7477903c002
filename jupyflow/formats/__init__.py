"""The files that jupyflow writes."""
