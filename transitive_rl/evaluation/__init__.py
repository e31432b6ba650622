"""Rolling a policy out in the simulators, and pictures of the result."""
