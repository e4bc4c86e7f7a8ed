"""From study files to variants to planned runs."""
