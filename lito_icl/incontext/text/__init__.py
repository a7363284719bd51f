"""Writing and tagging free text with a chat model."""
