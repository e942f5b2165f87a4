"""Runs the code samples of README.md and docs/, and checks their links. contexts.py says what each sample assumes."""
