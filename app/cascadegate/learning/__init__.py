"""The embedded encoder as a classifier: zero-shot, and learning from labels."""
