"""The store as a SQLite file, with each run's logs in a folder beside it."""
