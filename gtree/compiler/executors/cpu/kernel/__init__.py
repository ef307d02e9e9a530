"""The numba kernel that interprets tapes. An edit in this folder makes numba compile it again."""
