"""From the states of nodes to one row for each graph, span or path."""
