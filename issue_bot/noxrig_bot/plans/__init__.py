"""Pure functions that decide which actions to take on an issue or pull request."""
