"""Checking what users pass, and answering in the same form."""
