"""Each row measures one kind of work, and returns its tables."""
