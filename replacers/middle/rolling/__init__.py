"""Rolls an unrolled chain of steps back into one loop, whatever the steps compute.

`search` finds the places to try. `twins` pairs the last step's values with those of the step before, and `template`
proposes a loop body from the pairs. `matching` proves that every step is that body, and `building` makes the loop.
Each try looks at its own chain alone, so the time grows linearly with the graph.

A *pick* is one step cut out of a sequence, such as x[:, 3]. A *role* is a value of the template, which stands for the
corresponding value in every step. A first step is *peeled* if it computes something other than the template does.
"""
