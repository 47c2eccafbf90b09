"""The command line: one file a command. It parses and prints, and decides nothing."""
