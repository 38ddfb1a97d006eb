"""What a claimed SUCCESS is held to."""
