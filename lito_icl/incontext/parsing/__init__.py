"""From a reply to cells and class probabilities."""
