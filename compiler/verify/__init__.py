"""Draws inputs, and holds an image to the answers on its simulator."""
