"""Figures from results. Each `plot_*` function draws on the matplotlib axes that it is given, or on new ones."""
