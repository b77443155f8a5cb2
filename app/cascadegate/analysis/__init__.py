"""Questions asked away from the request path: what a gate did, would have done, and should be."""
