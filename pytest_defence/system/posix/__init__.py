"""What Linux and macOS do in their own way. ``windows`` has the same modules and names."""
