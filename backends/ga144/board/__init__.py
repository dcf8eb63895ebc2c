"""From an image to a board: the boot stream, the serial driver, and an emulated board.

docs/board.md describes the protocols. The facts are from GreenArrays' note BOOT-02 and from their
data books DB002 and DB013.
"""
