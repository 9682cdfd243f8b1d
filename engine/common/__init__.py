"""What every other folder needs: errors, files, hashes and signals. Loads no torch."""
