"""The calls to Windows that the standard library lacks. Nothing here is imported on another system."""
