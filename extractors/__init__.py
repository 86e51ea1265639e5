"""Front ends, one package a source format."""
