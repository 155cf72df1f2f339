"""The exam: run agents on simulated robots, store their attempts, and analyse them."""
