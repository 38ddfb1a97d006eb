"""The store in PostgreSQL, for processes on many hosts. Only url.py can be imported without the `postgres` extra."""
