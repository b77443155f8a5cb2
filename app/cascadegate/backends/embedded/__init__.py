"""A chat model in this process."""
