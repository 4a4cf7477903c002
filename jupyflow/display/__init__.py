"""Static text and HTML for tables, plans and workflows, and progress bars."""
