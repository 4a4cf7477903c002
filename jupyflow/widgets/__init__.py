"""Views that answer to the mouse: the editor, its panels, the table explorer and the scope."""
