"""What the SQLite and PostgreSQL stores share: the same tables, read and written in SQL that both speak."""
