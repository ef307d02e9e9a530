"""The weights of the one kernel that is written by hand."""
