"""The evidence types and the `.tracer` file that holds them."""
