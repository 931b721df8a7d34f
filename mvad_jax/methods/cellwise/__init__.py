"""Each cell judged against the rest of its row, by one small network for each column."""
