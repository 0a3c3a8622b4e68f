"""Compilation, parameter checks, locks, interrupts and optional imports."""
