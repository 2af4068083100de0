"""From the data as it was given to rows that can be fitted: classes, columns and splits."""
