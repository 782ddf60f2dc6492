"""Massless spectra: states, multiplets, promising models and their identifiers."""
