"""From cases to a table of fixed bars, and the best one that can be defended."""
