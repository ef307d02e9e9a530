"""The sweeps in Triton. Each is one launch, whatever the depth of the trees."""
