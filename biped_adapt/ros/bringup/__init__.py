"""Which nodes make up the stack, and the ways to start them."""
