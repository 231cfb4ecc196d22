"""From a drive to a landmark map."""
