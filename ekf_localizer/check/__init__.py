"""`check`: what a bag and a map hold, and what would keep them from localizing."""
