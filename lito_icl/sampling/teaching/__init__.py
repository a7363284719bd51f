"""A teacher's lesson, and how far the real rows bear it out."""
