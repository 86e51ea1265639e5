"""Layers and functions that several front ends or replacers need. Each is built from the ops of `mo_rnn.ops`."""
