"""Check that tasks are sound, and that their stored proofs still stand."""
