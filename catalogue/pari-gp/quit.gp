\\ Or it would go on to run its input.
quit
