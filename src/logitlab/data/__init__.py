"""From files and tables to conditioned rows that a solver can sum over."""
