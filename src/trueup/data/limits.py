"""The largest inputs that trueup takes, each well above what real tables need."""

COLUMNS = 100_000
CELL_LENGTH = 1_000_000
# A packed file may unpack to this many bytes, or to UNPACKED_RATIO times its own size if that is more.
UNPACKED_BYTES = 2**30
UNPACKED_RATIO = 200
EXPRESSION_LENGTH = 5_000
EXPRESSION_DEPTH = 50
