"""Values and their codec, messages and effects, the Behaviour protocol, and the stores."""
