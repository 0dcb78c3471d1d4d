"""Finds a pin's wheel or source archive and reads its licence files, without installing or running it."""
