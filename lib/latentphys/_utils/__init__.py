"""Internal helpers that all packages share: validation, file access, compilation, digests and progress."""
