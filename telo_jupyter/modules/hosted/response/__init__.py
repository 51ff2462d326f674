"""Reading a response, in whichever protocol."""
