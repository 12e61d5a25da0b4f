// Delete with this module's first file.
