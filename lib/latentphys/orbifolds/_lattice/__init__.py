"""The E8 lattice, exact rational coordinates, and arithmetic on integer lattices."""
