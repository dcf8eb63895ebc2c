"""First-order Boolean masking, as a pass over the graph. docs/masking.md explains the scheme.

ports        how a session on plain values becomes one for a masked program
share        the pass: which gadget each operation gets
survey       what it must know of the plain graph first
inputs       where the shares and the random words arrive
circuit      words in two shares, randomness, and the gadgets for logic
sums         the gadgets for addition and comparison
tables       lookups in tables that are masked anew for each block
"""
