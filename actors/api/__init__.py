"""`ActorSystem`, `Handle` and the harel-style runner."""
