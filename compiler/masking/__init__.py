"""First-order Boolean masking, as a pass over the graph. docs/masking.md explains the scheme.

ports        the inputs of a masked program, and how plain ones become those
share        the pass: which operations are secret, and which gadget each gets
circuit      words in two shares, randomness, and the gadgets for logic
sums         the gadgets for addition and comparison
tables       lookups in tables that are masked anew for each block
"""
