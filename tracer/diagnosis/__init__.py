"""From the graph to a verdict: the broken requirement, anomalies, and one ranking. It words nothing."""
