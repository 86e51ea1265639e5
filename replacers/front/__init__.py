"""Loop counters and tensor lists become sliced inputs and stacked outputs."""
