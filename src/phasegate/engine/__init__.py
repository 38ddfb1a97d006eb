"""The rules, and the pure step that decides each event by them."""
