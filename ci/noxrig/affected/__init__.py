"""Which functions and files each test used, and which tests an edit can therefore reach."""


class Unattributed(Exception):
    """A change that may reach any test. Its message says why."""
