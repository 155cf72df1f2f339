"""Hosted models, for both halves: providers, prices, budgets, and what their errors mean."""
