"""From a scan to the centres of the landmarks in it."""
