"""Recurrent layers become native kernels or fast loops."""
