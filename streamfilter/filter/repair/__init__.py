"""What goes out for each reading: its flag, its estimate and its interval."""
