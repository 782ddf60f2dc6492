"""Lattice systems with known answers, on which `spins.find_transitions` is tested.

`kernels` and `models` sample them, `systems` lists the scans, and `scoring` compares a result with the known
answer. `PYTHONPATH=tests python -m spin_zoo` prints the tables of docs/transitions.md.
"""
