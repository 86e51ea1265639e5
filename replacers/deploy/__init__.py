"""What the user asked to change: streaming state and preprocessing."""
