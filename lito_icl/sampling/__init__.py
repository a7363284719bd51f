"""The owner of a run: its strategies, quota and report."""
