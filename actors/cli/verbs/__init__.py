"""The verbs: their options and help. Each imports what does its work only when it is called."""
