"""Tables and statistics: pure functions of stored attempts."""
