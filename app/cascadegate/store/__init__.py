"""What outlives a process: evidence, decisions and learned examples."""
