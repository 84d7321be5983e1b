"""Float bounds that hold in spite of rounding: an untrusted `search`, and `proving` what it found."""
