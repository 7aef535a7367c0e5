"""Bugs made by changing one line of a correct program, so that the answer needs no labelling."""
