"""How plugins are declared and loaded, and how their errors are reported."""
