"""How values and text reach a terminal or a pipe."""
