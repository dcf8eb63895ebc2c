"""Layers of the program as custom instructions or accelerators.

machine   the description that names them
extract   cuts their calls out of the graph, as circuits
circuits  computes a circuit, and estimates its logic
encoding  their place in the instruction set
ranking   the machines that `dfc explore` tries
"""
