"""Frees or changes a length that the file fixes. The result is the file's own ops and numbers at the new length.

The model is extracted with a symbol for the length, by a builder that repairs each node as it is added (`repair`). A
constant changes only where the types force it to (`forced`, `reshapes`). Any other number that may have been computed
from the old length is a *doubt* (`doubts`): it either *follows* the length or stays, and the user or the types must
decide which (`settling`). A node that fits no other length *pins* it. Last, the symbol is replaced by the wanted size.
"""
