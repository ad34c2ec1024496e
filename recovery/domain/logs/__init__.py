"""The recovery log of a run and its successors, one module for each group of questions that it answers."""
