"""Turns a graph into move-commands. docs/lpsp-compiler.md explains the stages.

prepare, candidates           rewrites of the graph, straight or rolled
straight, rolled, select      operations to commands, by way of `words` and `gather`
wide                          the same for wide words, as loops over limbs in memory
tasks, order, tags, schedule  commands to an order of issue, with tags
link, bound                   the image, and the time that no order can beat
"""
