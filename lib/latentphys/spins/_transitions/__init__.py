"""Phase transitions from configurations alone. docs/transitions.md describes the method.

Reading order:

1. `scan`: the lattices, their sides and their dimension.
2. `modes`, `multiplets`: candidate order parameters m, from principal components. `products` and `overlaps`
   supply candidates that are not linear in the spins.
3. `moments`: the curves of m against the control parameter. `comparison`: their dependence on the size.
4. `symmetry` selects the analysis: `crossing` with `scaling`, `bkt`, `jumps` or `peak`.
   Each returns `findings`.
5. `absence`, and `anomalies` of the `learned_energy`: the evidence that "none" requires.
6. `search`: the order in which these run. `finder` and `result`: the public interface.
"""
