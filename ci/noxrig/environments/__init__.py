"""Virtual environments, the wheels that go into them, and the variables that commands get."""
