"""The results of finished runs, and their statistics."""
