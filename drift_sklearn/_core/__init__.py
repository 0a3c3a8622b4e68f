"""Plumbing shared by the detectors, the learners and the wrapper."""
