"""The benchmark harness behind `cuebook bench`."""
