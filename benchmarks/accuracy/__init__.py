"""Our error, stated and in use, beside that of other learners."""
