"""Training sets: feature tables of many inequivalent models."""
