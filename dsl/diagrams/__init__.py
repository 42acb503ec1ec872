"""Draws a machine as PlantUML or Mermaid text."""

from cuebook.dsl.diagrams.mermaid import render_mermaid
from cuebook.dsl.diagrams.plantuml import render

__all__ = ["render", "render_mermaid"]
