"""Files: safe writing, and the format of each kind of saved file, apart from the classes."""
