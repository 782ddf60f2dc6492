"""Local algorithms that advance a batch of starting points together, one NumPy call for all of them.

A problem is a function from points of shape (n, size) to values of shape (n, k). Its last columns are
constraints: those marked in `is_equality` must vanish, and the others must not be positive. Equalities may be
redundant. Every point has bounds of its own. Derivatives are finite differences.

- `root_finding` moves each point to where the constraints hold.
- `sqp` minimises any smooth objective along the solutions of the constraints.
- `gauss_newton` minimises a χ² of several predictions, with the constraints as a penalty.

Each iteration takes a `linearisation` of the problem and solves for a `quadratic_step`; `gauss_newton` solves
for a second, corrected one. The damping and step constants are empirical.
"""
