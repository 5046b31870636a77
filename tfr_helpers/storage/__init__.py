"""Where record files live."""
