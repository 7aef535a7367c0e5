"""From evidence to a finding: the graph, readable expressions, and one small rule for each cause."""
