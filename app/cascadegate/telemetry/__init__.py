"""Metrics and logs. Neither ever holds request text or a key."""
