"""Running many configs as one sweep."""
