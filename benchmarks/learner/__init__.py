"""What expert labels teach, and how honest the probabilities are without them."""
