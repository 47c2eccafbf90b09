"""Terminal, HTML and Markdown views. They see only result records and compute nothing."""
