"""The app: rules, readers, destinations, the store and the pages."""
