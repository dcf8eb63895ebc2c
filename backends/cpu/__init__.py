"""Two back ends for dfc that share one generator of C. They import only `dfc.plugin`.

backends   the targets `c` and `rv32`
plan       a graph becomes a `Program`: straight where that is short, else rolled into loops
program    the `Program`, and its form in an image
c/         a `Program` becomes C
hardware/  machine descriptions, and layers cut out of the graph as circuits
host       builds the C with the system's compiler, and runs it
cross      builds the C for RV32
emulator   runs that, and counts its instructions
"""
