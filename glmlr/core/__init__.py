"""Numerical work on arrays: blocks of rows, the objective and its solvers."""
