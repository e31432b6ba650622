"""One file a method, and the networks, losses and policies that they share."""
