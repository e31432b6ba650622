"""One file a method, behind the interface in `algorithm.py`."""
