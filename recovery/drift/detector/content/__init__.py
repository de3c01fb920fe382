"""What is watched beyond the shape of one step's answer: its values, its phrases, and the item as a whole."""
