"""Sizes past which input is refused. docs/scaling.md gives the reasons."""

CLASSES = 30_000
WEIGHT = 1e300  # Sums of larger ones overflow.
BINS = 10_000
RESAMPLES = 10_000_000
TALLY_CELLS = 1 << 28  # Groups times the numbers kept for each: 2 GiB.
THREAD_CELLS = 1 << 26  # Not refused: beyond it, threads hand their tallies to a shared one.
SORTED_CLASSES = 32  # Not refused: beyond it, each resample sorts a belief's classes again.
WIN_MATRIX_UNITS = 1_024  # Not refused: beyond it, AUC is resampled by weights over one sort.
LOTS = 512  # Not refused: beyond it, the default interval deals units into this many lots.
EXACT_ROWS = 2_048  # Not refused: beyond it, the default interval pools nearby sorted rows.
