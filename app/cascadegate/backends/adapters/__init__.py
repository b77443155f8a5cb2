"""Backends of one API, made to serve another."""
