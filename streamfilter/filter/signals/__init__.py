"""What a reading shows without a model: rules, kinds of signal, runs and time stamps."""
