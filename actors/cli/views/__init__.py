"""Each verb's findings, as text for people and as JSON."""
