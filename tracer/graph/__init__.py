"""Evidence as one graph of values, built with no verdict in mind."""
