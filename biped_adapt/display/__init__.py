"""What an operator sees: the scene as plain shapes, and the page that shows it in a browser."""
