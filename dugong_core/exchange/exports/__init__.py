"""Labels written as tables, and as files that annotation tools open."""
