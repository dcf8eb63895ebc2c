"""Two back ends that share one generator of C. Like a plugin, they import only `dfc.plugin`.

backend    the targets `c` and `rv32`
compile    their pipeline
addresses  finds the reads whose address depends on data
plan       a graph becomes a `CpuProgram`: straight where that is short, else rolled into loops
program    the `CpuProgram`, and its form in an image
c/         a `CpuProgram` becomes C
hardware/  machine descriptions, and layers cut out of the graph as circuits
host       builds the C with the system's compiler, and runs it
cross      builds the C for RV32
emulator   runs that, and counts its instructions
"""
