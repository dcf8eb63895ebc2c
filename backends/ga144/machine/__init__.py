"""The GA144 itself: its instructions, images, assembler, simulator and checker."""
