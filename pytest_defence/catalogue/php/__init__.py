"""PHP's tools, and the servers that keep them warm."""
