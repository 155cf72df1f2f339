"""A critic's output folder: replies, verdicts, and the frames that were shown."""
