"""Read videos and datasets as episodes, which are frames and an instruction, and sample their frames."""
