"""The parts of a scan: reading items and findings for the detector, and saving what it made of them."""
