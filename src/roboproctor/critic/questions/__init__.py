"""The questions that a critic is asked, and how episodes are shown with them."""
