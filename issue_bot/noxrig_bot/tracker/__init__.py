"""Issues, comments and events, in the same form for GitHub and Gitea."""
