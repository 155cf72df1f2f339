"""Turn episodes into queries for a back end, and its answers into verdicts."""
