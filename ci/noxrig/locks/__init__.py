"""Hashed locks: what each job requires, whether a lock is still fresh, and how one is written."""
