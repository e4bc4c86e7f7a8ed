"""What a process of ours must find in its environment before it imports torch."""

# By default OpenMP's threads spin for milliseconds after each operation. Where other processes want the cores too,
# that made a small network's step 30 times slower.
DEFAULTS = {"GOMP_SPINCOUNT": "2000"}
