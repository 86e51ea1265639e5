"""Linear recurrences: loops that update a state as in h = a h + b, where a and b do not depend on h.

`terms` multiplies out a loop's body, and `elementwise` and `matrix` match the terms against the known kinds.
`recognition` replaces the loop with a `LinearRecurrence`, and `lowering` builds one of its `linear_forms`. Before this
phase each is an ordinary loop, so the code for batches, lengths and streams needs no case for them.
"""
