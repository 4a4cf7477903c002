"""Fingerprints, file tracking and the store."""
