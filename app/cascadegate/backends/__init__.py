"""Models: over HTTP, in this process, and behind adapters from one API to another."""
