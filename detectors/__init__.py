"""What a loop is: turns, fingerprints, one file per detector, the judge and the ladder."""
