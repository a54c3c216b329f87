"""Runs before a plain program. The interpreter then runs the program itself, so no frame of ours is beneath it."""

import process

process.start(plain=True)
