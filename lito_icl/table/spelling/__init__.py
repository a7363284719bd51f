"""Numbers and dates as text."""
