"""Work on whole frames: scoring, resampling, comparing and cross-validating."""
