"""A model from recordings: the straight drift's likelihood, the wear curves of a population, and many sensors."""
