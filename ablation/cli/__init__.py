"""Argument parsing and terminal output, and nothing else."""
