"""The settings: their shape, their defaults, and how they are loaded."""
