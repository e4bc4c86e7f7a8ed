"""Attention modules: each multiplies a map by weights that it computes from that map."""
