"""What the kinds of study that design cells share. It is no kind itself."""
