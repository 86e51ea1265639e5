"""How plugins are declared, found, and blamed for their faults."""
