"""Finding models: the census, random and guided searches, and the bundled catalogues."""
