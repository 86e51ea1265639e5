"""Recurrent layers get one gate order and layout, and needless data movement goes."""
