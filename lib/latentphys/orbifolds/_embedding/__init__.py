"""Gauge embeddings: shifts and Wilson lines, their consistency, gauge groups, sampling and enumeration."""
