"""The routes of the published Papayya client. It calls an item a "run", and a step a "checkpoint"."""
