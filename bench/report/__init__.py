"""A run as text, Markdown, JSON and a chart."""
