"""The implementation of `tl.data`."""
