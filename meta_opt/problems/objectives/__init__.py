"""What is wanted of a design: torch functions of its response."""
