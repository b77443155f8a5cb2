"""TypeSafe System One."""
