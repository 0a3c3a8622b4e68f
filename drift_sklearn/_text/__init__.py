"""Finding the words in text."""
