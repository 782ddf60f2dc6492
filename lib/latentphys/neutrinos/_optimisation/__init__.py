"""The method of the paper: Adam on the right-handed rotation V^R, at fixed oscillation parameters."""
