"""The HTTP edge: endpoints, keys, limits, the relay and the status page."""
