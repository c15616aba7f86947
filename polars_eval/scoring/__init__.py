"""From a frame to its `Tallies`, and from those to scores."""
