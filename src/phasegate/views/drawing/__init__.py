"""A machine as a picture or a table."""
