"""Runs a program, records what its libraries were asked to do, and follows its rows."""
