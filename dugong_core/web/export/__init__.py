"""The Export screen: labels out, and labels or votes in."""
