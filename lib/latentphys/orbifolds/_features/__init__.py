"""The feature vectors of Eq. 8, tables of them, and the models that have given features."""
