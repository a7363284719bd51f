"""The parts of `LITOClassifier`: its encoder, learners, blend, costs and file."""
