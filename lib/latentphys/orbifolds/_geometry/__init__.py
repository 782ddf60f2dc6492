"""Space groups: their twists, fixed points and Wilson-line relations, by name or from a file."""
