"""Taking recipes out of the package, for a lesson's cell or a file of one's own."""
