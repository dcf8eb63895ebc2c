"""Each wide or field algorithm once, for any width of limb and any machine."""
