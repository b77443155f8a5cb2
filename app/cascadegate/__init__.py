"""A model-cascade proxy: a cheap model first, a gate, and a flagship for the rest."""
