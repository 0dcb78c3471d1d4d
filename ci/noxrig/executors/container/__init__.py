"""Runs a cell's commands in containers. Nothing here loads the docker SDK until the engine has work."""
