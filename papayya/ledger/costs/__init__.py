"""What model calls cost: list prices, rate cards and repricing."""
