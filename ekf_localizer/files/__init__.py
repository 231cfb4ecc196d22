"""Files and text as users bring them: read within limits, and written whole."""
