"""The wire formats. A protocol splits a request into items, reads and compares answers, and merges a reply."""
