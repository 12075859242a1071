"""What is asked of a head: classes, their examples, and how those are divided and scored."""
