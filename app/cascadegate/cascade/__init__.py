"""Routes, the ladder, and what is kept between requests. Nothing here knows a wire format."""
