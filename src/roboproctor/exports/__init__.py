"""Tasks and attempts in the formats of other tools."""
