"""Models that read no tree, and are called like a tree layer."""
