"""Oscillation data: the measured quantities, their χ², and the files that hold them."""
