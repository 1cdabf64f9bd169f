"""Tables and messages in files and pipes."""
