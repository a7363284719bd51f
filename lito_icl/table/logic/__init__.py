"""What holds between the columns of every real row."""
