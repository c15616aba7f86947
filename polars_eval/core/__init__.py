"""What every metric shares: reading rows, tallying them, and becoming an expression."""
