"""From the code that torch.compile generated, back to the lines that it was compiled from."""
