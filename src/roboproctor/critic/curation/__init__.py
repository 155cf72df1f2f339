"""Use stored verdicts: calibrate a threshold, select episodes, and compare critics."""
