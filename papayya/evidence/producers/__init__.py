"""What is particular to each program that writes sealed runs."""
