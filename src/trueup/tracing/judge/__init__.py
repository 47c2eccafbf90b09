"""Works out, for each score, which steps saw the scored rows."""
