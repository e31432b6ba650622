"""Command-line entry points. Hydra ends here."""
