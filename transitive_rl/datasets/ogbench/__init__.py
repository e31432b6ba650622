"""Downloading and generating the datasets of OGBench."""
