"""Reads a graph without changing it: where its axes go, what they mean, and what it computes."""
