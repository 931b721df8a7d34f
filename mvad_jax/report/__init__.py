"""Results for people to read: reasons in words, plots and the HTML report."""
