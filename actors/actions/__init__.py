"""Modules, and running their actions and charts' hooks off the shard's thread."""
