"""Each suite plans trials, and turns their measurements into tables."""
