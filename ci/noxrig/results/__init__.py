"""A cell's verdict, test reports, outputs and history."""
