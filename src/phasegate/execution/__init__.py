"""Doing one attempt at a step, and checking what it reports."""
