"""What the families with hazards share: people, pieces that topple, and the rules that stand for harm."""
