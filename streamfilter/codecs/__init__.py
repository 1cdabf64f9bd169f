"""Bytes to readings and back: encodings, and the layouts of gateways."""
