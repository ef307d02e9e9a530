"""Model folders, checkpoints, and the migrations of older ones."""
