"""What is derived from the public headers: the list of the frozen interface, and the API reference."""
