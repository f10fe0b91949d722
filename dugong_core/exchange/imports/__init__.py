"""Expert labels and votes, read from the files that other tools save."""
