"""Containers for rows, their labels and their scores."""
