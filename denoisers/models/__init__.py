"""Lightning modules. Each describes its estimator to the theory."""
