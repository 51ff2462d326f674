"""What the bridge is made of: the loops, and a caller's mailbox, interrupts and progress."""
