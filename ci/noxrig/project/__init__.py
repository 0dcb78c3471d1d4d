"""What a checkout says about itself: its projects, their metadata and their test requirements."""
