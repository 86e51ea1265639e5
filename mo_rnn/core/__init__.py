"""The graph: its types and constants, and the ways to build, evaluate and rewrite it."""
