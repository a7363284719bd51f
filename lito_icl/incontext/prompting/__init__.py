"""From a question to prompts that fit the context window."""
