"""What `regress`, `health`, `inspect`, `evaluate` and `demo` find and say."""
