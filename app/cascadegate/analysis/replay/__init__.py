"""What a config would have done, with no model calls."""
