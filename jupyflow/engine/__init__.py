"""Steps into tasks: schedulers, failures and the one run loop."""
