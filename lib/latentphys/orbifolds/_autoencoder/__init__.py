"""Autoencoders of categorical tables: networks, training and scores."""
