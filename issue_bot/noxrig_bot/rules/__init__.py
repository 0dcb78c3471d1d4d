"""Triage rules: their patterns, their comment templates, and matching them against a report."""
