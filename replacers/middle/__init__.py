"""Recurrences are recognised, and become `RNNSequence`."""
