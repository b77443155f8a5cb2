"""Files of cases, as people save them."""
