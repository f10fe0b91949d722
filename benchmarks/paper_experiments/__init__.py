"""The experiments of the paper (section 4), on public and generated data."""
