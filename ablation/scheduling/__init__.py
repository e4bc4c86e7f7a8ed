"""Engines that start workers, on this machine or on Slurm."""
