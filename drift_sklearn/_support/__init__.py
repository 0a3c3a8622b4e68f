"""Compilation, parameter checks, interrupts and optional imports."""
