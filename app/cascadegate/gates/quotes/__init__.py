"""The `quotes` check: what an answer says that it found in the request must be there."""
