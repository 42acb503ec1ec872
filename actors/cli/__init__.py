"""The `cuebook` command."""
