"""The training loop that all networks share, on the CPU or on a CUDA device."""
