"""Pin lists, the lock-out guard and the `pins` commands."""
