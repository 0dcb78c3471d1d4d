"""Files, processes, git and the state folder: what every other layer is built on."""
