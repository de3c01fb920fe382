"""Whether a new answer that has lost its symptom also looks like the healthy ones, and whether it could be luck."""
