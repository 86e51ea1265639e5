"""From a model file to a graph: what front ends share, and how the options shape the model's interface."""
