"""Building blocks of HTML that is safe for untrusted text."""
