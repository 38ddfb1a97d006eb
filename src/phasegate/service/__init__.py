"""A worker: it finds the runs of a store that have work due, and drives them."""
