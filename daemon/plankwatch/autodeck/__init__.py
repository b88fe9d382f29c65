"""Every assumption about what Autodeck writes: folders, names, times and its TIFF layout."""
