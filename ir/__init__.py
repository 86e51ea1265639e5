"""Writes, reads and inspects OpenVINO IR."""
