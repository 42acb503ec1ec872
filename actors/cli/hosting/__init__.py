"""The verbs that change a store: by owning it, or through its owner."""
