"""Merges the results of one run or many shards into a page, a JUnit file and a step summary."""
