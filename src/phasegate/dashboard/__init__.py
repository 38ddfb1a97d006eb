"""The dashboard: the store's runs in a browser, live, with the acts of a person. It needs the `ui` extra."""
