"""An extractor for each TensorFlow op. Attributes that only repeat the inputs' types are dropped on the way here."""

import functools

from mo_rnn.plugin import extractor

tf_op = functools.partial(extractor, "tf")
