"""Examine a critic on episodes whose truth the simulator knows."""
