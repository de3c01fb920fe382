"""An item's steps, read as the turns of a conversation."""
