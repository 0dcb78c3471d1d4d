"""The cache of passes and wheels, and the fingerprint that is its key."""
