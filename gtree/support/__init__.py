"""Logging, files, locks, caches, the registry and groups of settings. Nothing here loads torch."""
