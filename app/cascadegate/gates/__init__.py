"""Checks, scores and bars. Each check or score is one file behind the interface in `base`."""
