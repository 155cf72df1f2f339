"""Store a critic's output in a folder: replies, verdicts, and the frames that were shown."""
