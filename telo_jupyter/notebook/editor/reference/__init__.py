"""What there is to know about kinds: for `%telo show`, completion and the manual."""
