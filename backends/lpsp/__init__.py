"""The back end for the GALS-LPSP, a dataflow processor that runs tagged move-commands."""
