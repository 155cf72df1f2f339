"""What a task is made of: a World, and Stages checked on it."""
