"""The back end for the GreenArrays GA144."""
