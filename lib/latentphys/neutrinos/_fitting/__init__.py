"""Fits of textures and of parametrised models to the oscillation data.

A texture is a set of equations on the mass matrix. `texture_problem` builds the matrix from the oscillation
parameters, so that their allowed ranges are bounds and the texture is viable if the equations have a root.
A model gives the matrix from parameters of its own. `model_problem` diagonalises it, and χ² is minimised.
Both problems go to the batched algorithms in `solver`, which contain no physics.
"""
