"""Saved folders, and the one way to write a file whole or not at all."""
