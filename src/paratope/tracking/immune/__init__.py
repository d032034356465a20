"""The default tracker: one history and one archive of peaks, under an exchangeable local model."""
