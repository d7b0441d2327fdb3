"""./dev chaos: random faults at real nodes, a real primary and its replica."""
