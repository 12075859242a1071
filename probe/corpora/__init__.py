"""From corpus files to relations, and from relations to classification tasks."""
