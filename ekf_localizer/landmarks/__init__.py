"""The landmark map and its file."""
