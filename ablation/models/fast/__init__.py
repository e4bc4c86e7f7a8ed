"""The same mathematics as the plain models, in compiled kernels for a CPU."""
