"""Rewrites, one package a phase."""
