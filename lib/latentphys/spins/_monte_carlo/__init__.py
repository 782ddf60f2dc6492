"""Monte Carlo samplers of the two-dimensional Ising model and the three-dimensional XY model.

The kernels use neither fast-math nor a mathematics library, so every CPU draws the same samples.
"""
