"""A method for each read, grouped by where its answer is found."""
