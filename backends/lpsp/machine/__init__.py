"""The LPSP itself: its description, commands, images, assembler, simulator and checker."""
