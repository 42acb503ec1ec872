"""Syntax trees to a definition: imports, then fragments and guards, then targets."""
