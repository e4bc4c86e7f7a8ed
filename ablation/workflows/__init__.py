"""What the commands do; also the Python API."""
