"""Sources of noisy and clean pairs. Each describes itself to the theory."""
