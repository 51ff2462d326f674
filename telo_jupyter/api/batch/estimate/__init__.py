"""What a batch would use and cost, found with no key, no download and no call."""
