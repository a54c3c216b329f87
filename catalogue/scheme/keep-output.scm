;; What was printed should not die in a buffer when the program is stopped.
(setvbuf (current-output-port) 'line)
