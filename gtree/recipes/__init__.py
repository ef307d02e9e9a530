"""The published experiments. They call ``gtree.train``, as a user's script does."""
