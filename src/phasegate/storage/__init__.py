"""Where runs are kept: the one interface that a store has (backend.py), its implementations, and the stored formats."""
